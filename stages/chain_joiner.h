// A sample whose user frames were deferred gets the first chain with its tid and cookie that is replayed
// after it. Mostly its own chunk holds that chain, and nothing is copied.
#pragma once

#include <absl/container/inlined_vector.h>

#include "stages/chunk.h"

namespace perfmill {

class ChainJoiner {
 public:
  // Both in replay order.
  void want(const side_band::WantedChain& wanted);
  void supply(const side_band::DeferredFrames& chain, Moment moment, std::vector<ChunkPtr>& ready);

  // For a chunk whose samples have all been replayed. It is added to `ready` now, or when its chains have
  // come.
  void pass_on(const ChunkPtr& chunk, std::vector<ChunkPtr>& ready);

  // The input has ended, so the chains that are still wanted were lost.
  void give_up(std::vector<ChunkPtr>& ready);

 private:
  struct WaitingSample {
    Chunk* chunk;
    StreamPosition position;
  };

  absl::flat_hash_map<TaskKey, absl::InlinedVector<WaitingSample, 1>> samples_;
  std::map<size_t, ChunkPtr> held_;  // in the order of the file, which may have to be read again
};

}  // namespace perfmill
