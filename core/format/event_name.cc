#include "core/format/event_name.h"

#include <map>

#include "core/base/hash.h"
#include "core/base/text.h"

namespace perfmill {

EventName split_event_name(std::string_view name) {
  EventName parts;
  if (const size_t bracket = name.find(" ["); bracket != std::string_view::npos && name.ends_with(']')) {
    parts.pmu = name.substr(bracket + 2, name.size() - bracket - 3);
    name = name.substr(0, bracket);
  }
  parts.event = name;
  if (name.contains('/')) {
    parts.pmu = take_until(name, '/');
    parts.event = take_until(name, '/');
    parts.modifiers = name;
  }
  const size_t colon = parts.event.rfind(':');
  if (colon != std::string_view::npos &&
      parts.event.find_first_not_of("ukhIGHpPSDWebR", colon + 1) == std::string_view::npos) {
    parts.modifiers = parts.event.substr(colon + 1);
    parts.event = parts.event.substr(0, colon);
  }
  return parts;
}

Attr attr_from_name(std::string_view name) {
  static const auto known = [] {
    std::map<std::string, std::pair<uint32_t, uint64_t>, std::less<>> names;
    const auto add = [&](uint32_t type, uint64_t config) {
      names[Attr{.type = type, .config = config}.generic_name()] = {type, config};
    };
    for (uint64_t config = 0; config < PERF_COUNT_HW_MAX; ++config) add(PERF_TYPE_HARDWARE, config);
    for (uint64_t config = 0; config < PERF_COUNT_SW_MAX; ++config) add(PERF_TYPE_SOFTWARE, config);
    for (uint64_t cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; ++cache)
      for (const uint64_t result : {PERF_COUNT_HW_CACHE_RESULT_ACCESS, PERF_COUNT_HW_CACHE_RESULT_MISS})
        add(PERF_TYPE_HW_CACHE, cache | result << 16);
    for (const auto& [alias, generic] : {std::pair("cpu-cycles", "cycles"),
                                         {"branch-instructions", "branches"},
                                         {"cs", "context-switches"},
                                         {"faults", "page-faults"},
                                         {"migrations", "cpu-migrations"},
                                         {"idle-cycles-frontend", "stalled-cycles-frontend"},
                                         {"idle-cycles-backend", "stalled-cycles-backend"}})
      names[alias] = names[generic];
    return names;
  }();
  const EventName parts = split_event_name(name);
  Attr attr{.type = PERF_TYPE_RAW, .config = hash_bytes(parts.event)};
  if (const auto found = known.find(parts.event); found != known.end())
    std::tie(attr.type, attr.config) = found->second;
  const auto has = [&](std::string_view letters) {
    return parts.modifiers.find_first_of(letters) != std::string_view::npos;
  };
  if (has("ukh") && !has("u")) attr.set(AttrFlag::exclude_user);
  if (has("ukh") && !has("k")) attr.set(AttrFlag::exclude_kernel);
  if (has("ukh") && !has("h")) attr.set(AttrFlag::exclude_hv);
  if (has("I")) attr.set(AttrFlag::exclude_idle);
  if (has("G") && !has("H")) attr.set(AttrFlag::exclude_host);
  return attr;
}

}  // namespace perfmill
