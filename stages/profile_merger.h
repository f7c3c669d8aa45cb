#pragma once

#include "core/profile/profile.h"

namespace perfmill {

// Adds up profiles that share a dictionary and a plan. Events pair by their identity().
class ProfileMerger {
 public:
  void add(Profile part);
  Profile finish() &&;

 private:
  std::vector<uint32_t> pair_events(const std::vector<EventInfo>& events,
                                    const std::vector<bool>& is_counted);
  void dissolve_broken_groups(std::span<const EventInfo> added, std::span<const uint32_t> indices);
  void merge_pending();

  std::optional<Profile> total_;
  std::map<std::tuple<std::string, std::string, uint32_t, uint32_t>, uint32_t> known_;  // events, by identity
  std::vector<uint32_t> leaders_;  // by event: of the group that it came in, or itself
  std::vector<bool> is_counted_;   // by event: whether any input has counts of it
  std::vector<RowStore> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace perfmill
