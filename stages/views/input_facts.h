// What a profile knows about its inputs: headers, record counts and tasks.
#pragma once

#include "core/base/output.h"
#include "core/profile/profile.h"

namespace perfmill {

std::string header_text(std::span<const InputInfo> inputs);

// perf report's --stats, and its --tasks and --mmaps.
std::string record_stats_text(const Profile& profile, bool skip_empty);
void write_tasks(const Profile& profile, Output& out);

}  // namespace perfmill
