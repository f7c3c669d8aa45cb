// Whether runs can be compared at all.
#pragma once

#include "stages/views/event_choice.h"
#include "stages/views/gate.h"

namespace perfmill {

// The event to judge, in every run. Refuses runs that would be judged wrongly.
ChosenEvent comparable_event(const Selection& rows, std::span<const std::string> run_names,
                             const GateOptions& options);

}  // namespace perfmill
