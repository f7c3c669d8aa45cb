// What the name of an event says, where there is no attr to say it.
#pragma once

#include "core/format/attr.h"

namespace perfmill {

struct EventName {
  std::string_view pmu, event, modifiers;
};

// "cycles:u", "cpu_core/cycles/u", "cpu_core/cycles:u/" or "cycles [cpu_core]".
EventName split_event_name(std::string_view name);

// The type, config and exclude bits that an event's name stands for, as far as metrics need them.
Attr attr_from_name(std::string_view name);

}  // namespace perfmill
