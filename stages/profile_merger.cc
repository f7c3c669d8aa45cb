#include "stages/profile_merger.h"

#include <ranges>

#include "stages/merge.h"

namespace perfmill {
namespace {

// Rows that were added to others leave holes, which would grow with the number of inputs.
void compact_if_sparse(RowStore& store) {
  constexpr size_t block_size = 16384;
  std::atomic<size_t> used{0};
  for_each_block(store.rows.size(), block_size, [&](size_t begin, size_t end) {
    size_t bytes = 0;
    for (size_t index = begin; index < end; ++index) bytes += store.rows[index]->size();
    used += bytes;
  });
  if (2 * used > store.bytes()) return;
  std::vector<RowStore> copies((store.rows.size() + block_size - 1) / block_size);
  for_each_index(store.rows.size(), block_size, [&](size_t index) {
    store.rows[index] = copies[index / block_size].copy(*store.rows[index]);
  });
  RowStore dense;
  dense.rows = std::move(store.rows);
  for (RowStore& copy : copies) dense.adopt_memory(copy);
  store = std::move(dense);
}

std::vector<bool> counted_events(const Profile& profile) {
  std::vector<bool> is_counted(profile.events.size());
  for (const InputInfo& input : profile.inputs)
    for (const uint32_t event : input.shadow_stats.events) is_counted[event] = true;
  return is_counted;
}

void add_event(EventInfo& sum, const EventInfo& event) {
  const bool has_other_unit = sum.unit != event.unit && !sum.unit.empty() && !event.unit.empty();
  // A clock counts nanoseconds, whether its perf showed those or msec.
  if ((sum.scale != event.scale || has_other_unit) && !event.attr.is_clock())
    fail("the inputs count {} in different units", event.name);
  if (event.scale < sum.scale || (event.scale == sum.scale && sum.unit.empty()))
    std::tie(sum.unit, sum.scale) = std::tie(event.unit, event.scale);
  add_checked(sum.sample_records, event.sample_records);
  add_checked(sum.lost_samples, event.lost_samples);
  add_checked(sum.recordings, event.recordings);
  // So that it has stacks if either had, whichever came first.
  sum.attr.sample_type |=
      event.attr.sample_type | (event.attr.has_stacks() ? uint64_t{PERF_SAMPLE_CALLCHAIN} : 0);
}

}  // namespace

void ProfileMerger::add(Profile part) {
  if (!total_) {
    is_counted_ = counted_events(part);
    total_ = std::move(part);
    for (uint32_t event = 0; event < total_->events.size(); ++event)
      known_.emplace(total_->events[event].identity(), event);
    list_group_leaders(total_->events, leaders_);
    return;
  }
  const std::vector<uint32_t> events = pair_events(part.events, counted_events(part));
  for_each_index(part.store.rows.size(), 16384, [&](size_t index) {
    part.store.rows[index]->event = events[part.store.rows[index]->event];
  });
  for (InputInfo& input : part.inputs) {
    for (CountRow& row : input.shadow_stats.counts) row.key.event = events[row.key.event];
    for (uint32_t& event : input.shadow_stats.events) event = events[event];
    total_->inputs.push_back(std::move(input));
  }
  pending_bytes_ += part.store.bytes();
  pending_.push_back(std::move(part.store));
  // Merging whenever the new rows outweigh the old keeps both time and memory linear.
  constexpr size_t least_worth_merging = size_t{32} << 20;
  if (pending_bytes_ > std::max(total_->store.bytes(), least_worth_merging)) {
    merge_pending();
    compact_if_sparse(total_->store);
  }
}

std::vector<uint32_t> ProfileMerger::pair_events(const std::vector<EventInfo>& events,
                                                 const std::vector<bool>& is_counted) {
  std::vector<EventInfo>& all = total_->events;
  std::vector<uint32_t> indices;
  for (const auto& [event, is_now_counted] : std::views::zip(events, is_counted)) {
    const auto [entry, is_new] = known_.emplace(event.identity(), all.size());
    indices.push_back(entry->second);
    if (is_new) {
      all.push_back(event);
      is_counted_.push_back(is_now_counted);
      continue;
    }
    EventInfo& same = all[entry->second];
    add_event(same, event);
    // Metrics pair events by their exclude bits. Those of counts outrank those of samples.
    if (is_now_counted == is_counted_[entry->second]) {
      same.attr.flags &= event.attr.flags;
    } else if (is_now_counted) {
      same.attr.flags = event.attr.flags;
      is_counted_[entry->second] = true;
    }
  }
  list_group_leaders(all, leaders_);
  dissolve_broken_groups(events, indices);
  return indices;
}

// A group holds only if every input with one of its members has it, and they stay next to each other.
// `indices` says where the `added` events are among all.
void ProfileMerger::dissolve_broken_groups(std::span<const EventInfo> added,
                                           std::span<const uint32_t> indices) {
  for (size_t place = 0; place < indices.size(); ++place) {
    const uint32_t leader = leaders_[indices[place]];
    const size_t rank = indices[place] - leader;
    uint32_t& size = total_->events[leader].group_size;
    const bool leads_alike =
        rank <= place && indices[place - rank] == leader && added[place - rank].group_size == size;
    const auto members = indices.subspan(place) | std::views::take(size);
    if (!leads_alike || (rank == 0 && !std::ranges::equal(members, std::views::iota(leader, leader + size))))
      size = 0;
  }
}

void ProfileMerger::merge_pending() {
  pending_.push_back(std::move(total_->store));
  total_->store = merge_rows(std::exchange(pending_, {}));
  pending_bytes_ = 0;
}

Profile ProfileMerger::finish() && {
  if (!total_) fail("there is no input");
  if (!pending_.empty()) merge_pending();
  return std::move(*total_);
}

}  // namespace perfmill
