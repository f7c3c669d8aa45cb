#include "core/profile/profile.h"

namespace perfmill {

void number_repeated_events(std::vector<EventInfo>& events) {
  std::map<std::pair<std::string, std::string>, uint32_t> seen;
  for (EventInfo& event : events) event.repeat = seen[{event.name, event.cgroup}]++;
}

}  // namespace perfmill
