#include "stages/replay_queue.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "core/base/prefetch.h"

namespace perfmill {

void ReplayQueue::add(SideBandList sorted) {
  const std::span<const SideBand> records = sorted.records;
  if (records.empty()) return;
  auto on_time = records.begin();
  for (; late_order_ && on_time != records.end() && on_time->moment.time <= released_; ++on_time)
    late_.push_back(*on_time);
  if (on_time == records.end()) return wholly_late_.push_back(std::move(sorted));
  heap_.push_back(std::make_unique<Batch>(on_time->moment, std::to_address(on_time), std::move(sorted)));
  std::ranges::push_heap(heap_, std::greater{}, &Batch::next_moment);
}

void ReplayQueue::release_late_records(Apply apply) {
  std::ranges::sort(late_, {}, &SideBand::moment);
  for (const SideBand& record : late_) {
    late_order_->recorded.push_back(record.moment);
    late_order_->positions.push_back(record.moment.position);
  }
  std::ranges::sort(late_order_->positions);
  for (const auto& [record, position] : std::views::zip(late_, late_order_->positions))
    apply({{released_, position}, record.change});
  late_.clear();
  wholly_late_.clear();
}

void ReplayQueue::release_until(Timestamp limit, Apply apply) {
  if (!late_.empty()) release_late_records(apply);
  while (!heap_.empty() && heap_.front()->next_moment.time <= limit) {
    std::ranges::pop_heap(heap_, std::greater{}, &Batch::next_moment);
    Batch& batch = *heap_.back();
    const Moment rival = heap_.size() > 1 ? heap_.front()->next_moment : never;
    const SideBand* end = std::to_address(batch.list.records.end());
    do {
      // Another core wrote them.
      prefetch_lines(batch.next + std::min<ptrdiff_t>(8, end - batch.next), 2);
      apply(*batch.next++);
    } while (batch.next != end && batch.next->moment < rival && batch.next->moment.time <= limit);
    if (batch.next == end) {
      heap_.pop_back();
    } else {
      batch.next_moment = batch.next->moment;
      std::ranges::push_heap(heap_, std::greater{}, &Batch::next_moment);
    }
  }
  released_ = limit;
  if (limit != Timestamp{}) late_order_ = std::make_shared<LateOrder>();
}

}  // namespace perfmill
