#include "core/profile/profile.h"

namespace perfmill {

void number_repeated_events(std::vector<EventInfo>& events) {
  std::map<std::pair<std::string, std::string>, uint32_t> seen;
  for (EventInfo& event : events) event.repeat = seen[{event.name, event.cgroup}]++;
}

void list_group_leaders(std::span<const EventInfo> events, std::vector<uint32_t>& leaders) {
  for (auto event = static_cast<uint32_t>(leaders.size()); event < events.size(); ++event) {
    const bool is_member = event > 0 && events[event].group_size == 0 &&
                           event - leaders.back() < events[leaders.back()].group_size;
    leaders.push_back(is_member ? leaders.back() : event);
  }
}

}  // namespace perfmill
