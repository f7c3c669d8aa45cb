#pragma once

#include <absl/functional/function_ref.h>

#include "stages/chunk.h"

namespace perfmill {

// Side-band records that wait for their turn. They arrive in sorted batches, which it merges.
class ReplayQueue {
 public:
  // A record older than `released` counts at that time.
  void add(std::vector<SideBand> sorted, Timestamp released);

  void release_until(Timestamp limit, absl::FunctionRef<void(SideBand&)> apply);

 private:
  struct Batch {
    Moment next_moment;
    size_t next;
    std::vector<SideBand> records;
  };

  std::vector<Batch> heap_;
};

}  // namespace perfmill
