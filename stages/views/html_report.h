#pragma once

#include "stages/views/event_choice.h"
#include "stages/views/named_stacks.h"

namespace perfmill {

// One page that opens offline: functions with their callers and callees, the flame graph, shadow
// stats and warnings.
std::string html_report(const Selection& rows, const ChosenEvent& event);

// Up to and with its heading, in the style of that page.
std::string page_start(std::string_view title);

}  // namespace perfmill
