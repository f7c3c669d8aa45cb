// What a profile knows about its inputs: headers, record counts, tasks and warnings.
#pragma once

#include "core/base/output.h"
#include "core/profile/profile.h"

namespace perfmill {

std::string header_text(std::span<const InputInfo> inputs);
std::string inputs_json(const Profile& profile);
uint64_t lost_samples(const Profile& profile);

// perf report's --stats, and its --tasks and --mmaps.
std::string record_stats_text(const Profile& profile, bool skip_empty);
void write_tasks(const Profile& profile, Output& out);

// Lines for stderr. Damage, which makes the exit status 3, comes apart from the rest.
std::vector<std::string> damage_messages(const Profile& profile);
std::vector<std::string> warning_messages(const Profile& profile);

}  // namespace perfmill
