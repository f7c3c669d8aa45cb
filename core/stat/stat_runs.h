// Tells apart runs of perf stat that were appended to one file with nothing between them, as by 2>>.
#pragma once

#include "core/stat/stat_line.h"

namespace perfmill {

using StatLines = std::span<const StatLine>;

// `is_marked` lines follow a "# started on". The totals that --summary adds after intervals are in none of
// the runs.
std::vector<StatLines> split_into_runs(StatLines lines, bool is_marked);

}  // namespace perfmill
