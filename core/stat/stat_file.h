// Finds the lines of `perf stat -x` or `perf stat -j` in a file, among whatever else it holds.
#pragma once

#include "core/stat/stat_line.h"

namespace perfmill {

// Calls `use` with the lines before the first "# started on", and with true for those after each. Refuses a
// file that has none of perf's lines, or one that cannot be read surely.
void for_each_marked_part(std::string_view text,
                          absl::FunctionRef<void(std::span<const StatLine>, bool)> use);

}  // namespace perfmill
