#pragma once

#include "stages/track.h"

namespace perfmill {

// What the header alone says.
InputInfo describe_input(const Recording& recording);

// Fills in the events of `profile` and its one input: all that is known of a recording but its rows.
void describe_recording(Recording& recording, TrackSummary summary, const StatSetup& stat_setup,
                        const Machine& host, Profile& profile);

}  // namespace perfmill
