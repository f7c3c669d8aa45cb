// The second stage: finds a chunk's records, parses its side-band and sorts its samples by shard.
#pragma once

#include "stages/context.h"

namespace perfmill {

// Starts from a guess of where the chunk's first record is. Track checks the guess.
// The chunk is parked afterwards if too many are waiting already.
void decode_from_guess(Chunk& chunk, StageContext& context);

// Starts from `first_record`, a true boundary.
void decode_from(size_t first_record, Chunk& chunk, StageContext& context);

// Makes a chunk that track has released ready for the shards.
void prepare_for_shards(Chunk& chunk, StageContext& context);

}  // namespace perfmill
