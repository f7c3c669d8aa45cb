#pragma once

#include "core/base/output.h"

namespace perfmill {

struct SnapshotCounts {
  size_t processes = 0;
  size_t threads = 0;
  size_t skipped = 0;
};

// Writes the tasks under `proc` as a perf.data file of FORK, COMM and MMAP2 records.
SnapshotCounts write_snapshot(const Path& proc, bool includes_data_maps, Output& out);

}  // namespace perfmill
