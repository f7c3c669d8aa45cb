// Which of a profile's events a view with room for only one shows.
#pragma once

#include "stages/views/selection.h"

namespace perfmill {

// Different events are never added together, but a hybrid CPU's cpu_core/cycles/ and
// cpu_atom/cycles/ are one event. The second event of one name is "cycles#2".
std::string family_of(const EventInfo& event);

struct ChosenEvent {
  std::string name;
  std::vector<bool> includes;       // by event of the profile
  std::vector<std::string> others;  // that have samples too

  Totals sum_of(std::span<const Totals> by_event) const;
};

// The event called `name`, or else the first that has samples.
ChosenEvent choose_event(std::span<const EventInfo> events, std::span<const Totals> totals,
                         const std::string& name);

}  // namespace perfmill
