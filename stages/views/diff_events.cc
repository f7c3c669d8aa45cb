#include "stages/views/diff_events.h"

#include <ranges>

namespace perfmill {
namespace {

bool have_one_name(const EventInfo& first, const EventInfo& second) {
  return first.name == second.name && first.repeat == second.repeat;
}

bool have_one_config(const EventInfo& first, const EventInfo& second) {
  return first.attr.type == second.attr.type && first.attr.config == second.attr.config &&
         first.attr.type != PERF_TYPE_TRACEPOINT;
}

bool count_the_same(const EventInfo& first, const EventInfo& second) {
  return have_one_config(first, second) && first.attr.exclude_bits() == second.attr.exclude_bits();
}

}  // namespace

std::vector<std::vector<uint32_t>> pair_diff_events(Profile& profile, size_t side_count) {
  std::vector<EventInfo>& events = profile.events;
  const auto base_count = static_cast<uint32_t>(std::ranges::count(events, 0U, &EventInfo::side));
  // Each starts as its own counterpart on every side.
  std::vector<std::vector<uint32_t>> paired;
  for (uint32_t base = 0; base < base_count; ++base) paired.emplace_back(side_count, base);
  // The order in which a stored profile was merged must not decide.
  auto by_name = std::views::iota(0U, static_cast<uint32_t>(events.size())) | std::ranges::to<std::vector>();
  std::ranges::sort(by_name, {},
                    [&](uint32_t event) { return std::tuple(events[event].side, events[event].identity()); });
  std::vector<bool> is_taken(events.size());
  // perf goes only by type and config, which cannot tell cycles:u from cycles:k.
  for (const auto matches : {have_one_name, count_the_same, have_one_config})
    for (const uint32_t other : std::span(by_name).subspan(base_count))
      for (const uint32_t base : std::span(by_name).first(base_count))
        if (uint32_t& counterpart = paired[base][events[other].side];
            !is_taken[other] && counterpart == base && matches(events[base], events[other])) {
          counterpart = other;
          is_taken[other] = true;
        }
  for (std::vector<uint32_t>& sides : paired)
    for (uint32_t side = 1; side < side_count; ++side)
      if (sides[side] == sides.front()) {
        sides[side] = static_cast<uint32_t>(events.size());
        events.push_back({.side = side});
      }
  return paired;
}

std::vector<std::string> pairing_warnings(std::span<const EventInfo> events,
                                          std::span<const std::vector<uint32_t>> paired,
                                          std::span<const std::string> names) {
  std::vector<const EventInfo*> baselines(events.size());
  for (const std::vector<uint32_t>& sides : paired)
    for (const uint32_t event : sides) baselines[event] = &events[sides.front()];
  std::vector<std::string> warnings;
  for (const auto& [event, baseline] : std::views::zip(events, baselines)) {
    if (event.sample_records == 0) continue;
    if (!baseline) {
      warnings.push_back(fmt::format("{} of {} is left out, since {} has no event for it", event.name,
                                     names[event.side], names[0]));
    } else if (baseline->name != event.name) {
      warnings.push_back(
          fmt::format("{} of {} is compared with {}", event.name, names[event.side], baseline->name));
    }
  }
  return warnings;
}

}  // namespace perfmill
