// Which events of its inputs a diff compares.
#pragma once

#include "core/profile/profile.h"

namespace perfmill {

// For each event of input 0, its counterpart in every input. An input that has
// none gets a placeholder, which is added to the profile.
std::vector<std::vector<uint32_t>> pair_diff_events(Profile& profile, size_t side_count);
inline bool is_placeholder(const EventInfo& event) { return event.name.empty(); }

// About events with samples that are left out, or compared under another name.
std::vector<std::string> pairing_warnings(std::span<const EventInfo> events,
                                          std::span<const std::vector<uint32_t>> paired,
                                          std::span<const std::string> names);

}  // namespace perfmill
