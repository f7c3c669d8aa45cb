#include "stages/replay_queue.h"

#include <algorithm>

namespace perfmill {

void ReplayQueue::add(std::vector<SideBand> sorted, Timestamp released) {
  if (sorted.empty()) return;
  auto on_time = sorted.begin();
  for (; on_time != sorted.end() && on_time->moment.time <= released; ++on_time)
    on_time->moment.time = released;
  if (!std::ranges::is_sorted(sorted.begin(), on_time, {}, &SideBand::moment))
    std::ranges::sort(sorted.begin(), on_time, {}, &SideBand::moment);
  heap_.push_back({sorted.front().moment, 0, std::move(sorted)});
  std::ranges::push_heap(heap_, std::greater{}, &Batch::next_moment);
}

void ReplayQueue::release_until(Timestamp limit, absl::FunctionRef<void(SideBand&)> apply) {
  while (!heap_.empty() && heap_.front().next_moment.time <= limit) {
    std::ranges::pop_heap(heap_, std::greater{}, &Batch::next_moment);
    Batch& batch = heap_.back();
    const Moment rival = heap_.size() > 1 ? heap_.front().next_moment : never;
    do {
      apply(batch.records[batch.next++]);
      batch.next_moment = batch.next < batch.records.size() ? batch.records[batch.next].moment : never;
    } while (batch.next_moment < rival && batch.next_moment.time <= limit);

    if (batch.next_moment == never) {
      heap_.pop_back();
    } else {
      std::ranges::push_heap(heap_, std::greater{}, &Batch::next_moment);
    }
  }
}

}  // namespace perfmill
