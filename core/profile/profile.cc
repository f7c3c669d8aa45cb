#include "core/profile/profile.h"

#include <ranges>

namespace perfmill {

void drop_counts(Profile& profile) {
  const auto counted = std::ranges::count_if(profile.inputs, &InputInfo::has_counts);
  if (counted == 0 || counted == std::ssize(profile.inputs)) return;
  std::erase_if(profile.inputs, std::mem_fn(&InputInfo::has_counts));
  std::vector<bool> has_rows(profile.events.size());
  for (const Row* row : profile.rows()) has_rows[row->event] = true;
  std::vector<uint32_t> numbers;
  std::vector<EventInfo> kept;
  for (EventInfo& event : profile.events) {
    numbers.push_back(static_cast<uint32_t>(kept.size()));
    if (event.is_sampled() || has_rows[numbers.size() - 1]) kept.push_back(std::move(event));
  }
  profile.events = std::move(kept);
  for (Row* row : profile.store.rows) row->event = numbers[row->event];
}

void check_intervals_agree(std::span<const InputInfo> inputs) {
  const auto first = std::ranges::find_if(inputs, &InputInfo::has_counts);
  uint64_t longest = 0;
  uint64_t shortest = UINT64_MAX;
  for (const InputInfo& input : inputs | std::views::filter(&InputInfo::has_counts)) {
    const ShadowStats& stats = input.shadow_stats;
    if (stats.has_intervals != first->shadow_stats.has_intervals)
      fail("{} has a run that is unlike an earlier one: only one has intervals", input.name);
    if (!stats.has_intervals || stats.interval_ends.empty()) continue;
    const uint64_t length = stats.usual_interval_length();
    longest = std::max(longest, length);
    // A lone interval was cut short, so it may be shorter than the others' but not longer.
    if (stats.interval_ends.size() > 1) shortest = std::min(shortest, length);
    if (longest / 5 > shortest / 4)
      fail("{} has intervals of {} ms, but an earlier input has intervals of {} ms", input.name,
           length / 1'000'000, (length == longest ? shortest : longest) / 1'000'000);
  }
}

void number_repeated_events(std::vector<EventInfo>& events) {
  std::map<std::pair<std::string, std::string>, uint32_t> seen;
  for (EventInfo& event : events) event.repeat = seen[{event.name, event.cgroup}]++;
}

void list_group_leaders(std::span<const EventInfo> events, std::vector<uint32_t>& leaders) {
  for (auto event = static_cast<uint32_t>(leaders.size()); event < events.size(); ++event) {
    const bool is_member = event > 0 && events[event].group_size == 0 &&
                           event - leaders.back() < events[leaders.back()].group_size;
    leaders.push_back(is_member ? leaders.back() : event);
  }
}

}  // namespace perfmill
