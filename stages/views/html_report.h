#pragma once

#include "stages/views/named_stacks.h"

namespace perfmill {

// One page that opens offline: functions with their callers and callees, the flame graph, shadow
// stats and warnings.
std::string html_report(const Selection& rows, const ChosenEvent& event);

// The style sheet of that page, for others to match.
std::string_view html_style();

}  // namespace perfmill
