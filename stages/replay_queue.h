#pragma once

#include <absl/functional/function_ref.h>

#include <memory>

#include "stages/side_band.h"

namespace perfmill {

// Side-band records that wait for their turn. They arrive in sorted batches, which it merges.
class ReplayQueue {
 public:
  // A record older than `released` counts at that time.
  void add(SideBandList sorted, Timestamp released);

  void release_until(Timestamp limit, absl::FunctionRef<void(const SideBand&)> apply);

 private:
  struct Batch {
    Moment next_moment;
    const SideBand* next;
    SideBandList list;
  };

  std::vector<std::unique_ptr<Batch>> heap_;
};

}  // namespace perfmill
