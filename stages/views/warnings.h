// What was wrong with a profile's inputs, as lines for stderr.
#pragma once

#include "stages/views/selection.h"

namespace perfmill {

uint64_t lost_samples(const Profile& profile);

// Damage, which makes the exit status 3, comes apart from the rest.
std::vector<std::string> damage_messages(std::span<const InputInfo> inputs);
std::vector<std::string> warning_messages(const Profile& profile);
std::optional<std::string> hidden_guests_message(const Selection& rows);
// As when a job that adds to a profile in place is run again, or two patterns match one file. If `files` says
// which file each input came from, a repeat within one is no news.
std::optional<std::string> repeated_input_message(const Profile& profile, std::span<const size_t> files = {});
std::optional<std::string> no_samples_message(const Selection& rows);

}  // namespace perfmill
