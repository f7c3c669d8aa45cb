#include "stages/replay_queue.h"

#include <algorithm>

#include "core/base/prefetch.h"

namespace perfmill {

void ReplayQueue::add(SideBandList sorted, Timestamp released) {
  std::vector<SideBand>& records = sorted.records;
  if (records.empty()) return;
  auto on_time = records.begin();
  for (; on_time != records.end() && on_time->moment.time <= released; ++on_time)
    on_time->moment.time = released;
  if (!std::ranges::is_sorted(records.begin(), on_time, {}, &SideBand::moment))
    std::ranges::sort(records.begin(), on_time, {}, &SideBand::moment);
  heap_.push_back(std::make_unique<Batch>(records.front().moment, records.data(), std::move(sorted)));
  std::ranges::push_heap(heap_, std::greater{}, &Batch::next_moment);
}

void ReplayQueue::release_until(Timestamp limit, absl::FunctionRef<void(const SideBand&)> apply) {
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
}

}  // namespace perfmill
