#include "stages/views/event_choice.h"

#include <ranges>

#include "core/base/text.h"

namespace perfmill {
namespace {

std::string without_core_type(std::string_view event_name) {
  for (const std::string_view pmu :
       {"cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv8_", "armv9_", "apple_"}) {
    if (!event_name.starts_with(pmu) || !event_name.contains('/')) continue;
    take_until(event_name, '/');
    const std::string_view event = take_until(event_name, '/');
    return event_name.empty() ? std::string(event) : fmt::format("{}:{}", event, event_name);
  }
  return std::string(event_name);
}

}  // namespace

std::string family_of(const EventInfo& event) { return without_core_type(event.name) + event.repeat_mark(); }

Totals ChosenEvent::sum_of(std::span<const Totals> by_event) const {
  Totals sum;
  for (const auto& [is_included, totals] : std::views::zip(includes, by_event))
    if (is_included) sum.add(totals);
  return sum;
}

ChosenEvent choose_event(std::span<const EventInfo> events, std::span<const Totals> totals,
                         const std::string& name) {
  const auto families = events | std::views::transform(family_of) | std::ranges::to<std::vector>();
  const auto first_where = [indices = std::views::iota(size_t{0}, events.size())](const auto& test) {
    return static_cast<size_t>(std::ranges::find_if(indices, test) - indices.begin());
  };
  size_t first = first_where([&](size_t event) {
    return name.empty() ? totals[event].samples > 0 : families[event] == name || events[event].name == name;
  });
  if (first == events.size() && name.empty()) {
    first = 0;
  } else if (first == events.size()) {
    // "cycles" may stand for "cycles:ppp" or "cycles/period=1/".
    const auto is_meant = [&](size_t event) {
      return families[event].starts_with(name + ':') || families[event].starts_with(name + '/');
    };
    first = first_where(is_meant);
    const size_t rival = first_where([&](size_t event) {
      return is_meant(event) && events[event].repeat == 0 && families[event] != families[first];
    });
    if (rival < events.size())
      fail("'{}' could be the event {} or {}", name, families[first], families[rival]);
  }
  if (first == events.size())
    fail("there is no event '{}'; the events are {}", name, fmt::join(families, ", "));

  const bool is_one_core_type = name == events[first].name && name != families[first];
  ChosenEvent chosen{is_one_core_type ? name : families[first]};
  for (size_t event = 0; event < events.size(); ++event) {
    const bool is_included = (is_one_core_type ? events[event].name : families[event]) == chosen.name &&
                             events[event].repeat == events[first].repeat;
    chosen.includes.push_back(is_included);
    if (!is_included && totals[event].samples > 0 && !std::ranges::contains(chosen.others, families[event]))
      chosen.others.push_back(families[event]);
  }
  // It refuses a sum that overflows, and views add these up without further checks.
  chosen.sum_of(totals);
  return chosen;
}

}  // namespace perfmill
