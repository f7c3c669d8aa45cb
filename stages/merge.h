// The last stage. The same code merges shards, recordings and stored profiles: the key space is
// cut by hash, and each range is combined in a task of its own.
#pragma once

#include "core/profile/profile.h"

namespace perfmill {

// Moves no row: equal ones are added to the first, and the result owns all the memory.
RowStore merge_rows(std::vector<RowStore> parts);

Buffer<CountRow> merge_counts(std::vector<Buffer<CountRow>> parts);

}  // namespace perfmill
