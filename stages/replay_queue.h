#pragma once

#include <absl/functional/function_ref.h>

#include <memory>

#include "stages/late_order.h"
#include "stages/side_band.h"

namespace perfmill {

// Side-band records that wait for their turn. They arrive in sorted batches, which it merges.
class ReplayQueue {
 public:
  using Apply = absl::FunctionRef<void(const SideBand&)>;

  void add(SideBandList sorted);
  void release_until(Timestamp limit, Apply apply);

  // While records are applied, it is still the limit before.
  Timestamp released() const { return released_; }
  // Filled in by the next release. Null while nothing can be late.
  std::shared_ptr<const LateOrder> late_order() const { return late_order_; }

 private:
  struct Batch {
    Moment next_moment;
    const SideBand* next;
    SideBandList list;
  };

  void release_late_records(Apply apply);

  std::vector<std::unique_ptr<Batch>> heap_;
  Timestamp released_{};
  std::vector<SideBand> late_;
  std::vector<SideBandList> wholly_late_;  // kept for their bodies
  std::shared_ptr<LateOrder> late_order_;
};

}  // namespace perfmill
