// Seeded recordings of any size and shape, which perf can read too.
#pragma once

#include "bench/sample_extras.h"
#include "core/base/output.h"

namespace perfmill::bench {

struct RecordingShape {
  uint64_t samples = 1'000'000;
  uint32_t cpus = 16;
  uint32_t threads = 200;
  uint32_t depth = 20;     // 0 for no call chains
  double distinct = 0.05;  // stacks, as a share of the samples
  double fork_rate = 0;    // short-lived processes for each sample
  double skew = 1;         // 0 spreads samples evenly over threads and stacks
  uint32_t maps = 0;       // added to the first process, evenly over the run
  uint64_t round_bytes = 8 << 20;
  Extras extras = Extras::none;
  bool has_rounds = true;
  bool is_pipe = false;
  uint64_t seed = 1;
  Path binary = "/proc/self/exe";  // whose functions the stacks are made of
};

// A file's header holds the size of its data, so `out` must be seekable unless it is a pipe.
void generate_recording(const RecordingShape& shape, const File& out);

}  // namespace perfmill::bench
