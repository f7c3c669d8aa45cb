#include "core/stat/stat_cgroups.h"

#include <algorithm>

#include "core/base/text.h"

namespace perfmill {
namespace {

struct StatOption {
  char letter;  // its own, 'F' for --for-each-cgroup, or 'd' for others that add events
  std::string_view value;
};

// The options that bear on cgroups, up to the start of the workload's own command line.
std::vector<StatOption> cgroup_options(const std::vector<std::string>& words) {
  static constexpr std::string_view letters_with_values = "CDeGIMoprtx";
  static constexpr auto names_with_values = std::to_array<std::string_view>(
      {"cpu",     "delay",   "interval-print",  "interval-count", "metrics",  "output",       "pid",
       "repeat",  "tid",     "field-separator", "filter",         "log-fd",   "pre",          "post",
       "timeout", "control", "cputype",         "td-level",       "bpf-prog", "bpf-attr-map", "pfm-events"});
  static constexpr auto names_adding_events =
      std::to_array<std::string_view>({"detailed", "metrics", "topdown", "transaction", "smi-cost"});
  std::vector<StatOption> options;
  auto word = std::ranges::find(words, "stat");
  const auto value_from = [&](std::string_view attached) {
    return !attached.empty() || word + 1 == words.end() ? attached : std::string_view(*++word);
  };
  while (words.end() - word > 1 && word[1] != "--") {
    std::string_view text = *++word;
    if (text.starts_with("--")) {
      text.remove_prefix(2);
      const std::string_view name = take_until(text, '=');
      // perf takes the start of a name for the whole.
      const auto is = [&](std::string_view whole) { return whole.starts_with(name); };
      if (std::ranges::any_of(names_adding_events, is)) options.push_back({'d'});
      const char letter = is("for-each-cgroup") ? 'F' : (is("cgroup") ? 'G' : (is("event") ? 'e' : '\0'));
      if (letter != '\0' || std::ranges::any_of(names_with_values, is))
        options.push_back({letter, value_from(text)});
    } else if (text.starts_with('-')) {
      const size_t at = text.find_first_of(letters_with_values);
      if (text.substr(0, at).find_first_of("dT") != std::string_view::npos) options.push_back({'d'});
      if (at != std::string_view::npos) options.push_back({text[at], value_from(text.substr(at + 1))});
    } else if (text.size() < 3 || !std::string_view("record").starts_with(text)) {
      break;
    }
  }
  return options;
}

// Commas inside a PMU's slashes separate terms, not events. The slash of "mem:0x1000/8" opens none.
size_t count_events(std::string_view list) {
  size_t count = 1;
  bool is_inside = false;
  for (; !list.empty(); list.remove_prefix(1)) {
    is_inside ^= list[0] == '/' && !parse_number<int>(list.substr(1, 1));
    count += list[0] == ',' && !is_inside ? 1 : 0;
  }
  return count;
}

bool repeats_every(const std::vector<RecordedEvent>& events, size_t block) {
  const auto identity = [](const RecordedEvent& event) {
    return std::tie(event.name, event.attr.type, event.attr.config);
  };
  for (size_t index = block; index < events.size(); ++index)
    if (identity(events[index]) != identity(events[index - block])) return false;
  return events.size() % block == 0;
}

RecoveredCgroups for_each_cgroup(const std::vector<RecordedEvent>& events, std::string_view list) {
  const std::vector<std::string_view> names = split(list, ",");
  // perf takes the list as regular expressions if it has any of these characters.
  const bool has_patterns = list.find_first_of("{}[]()|*+?^$") != std::string_view::npos;
  const bool is_named = !has_patterns && !names.empty() && names.size() <= events.size() &&
                        events.size() % names.size() == 0 &&
                        repeats_every(events, events.size() / names.size());
  size_t block = is_named ? events.size() / names.size() : 1;
  while (!repeats_every(events, block)) ++block;

  RecoveredCgroups cgroups;
  for (size_t index = 0; index < events.size(); ++index)
    cgroups.of_event.push_back(is_named ? std::string(names[index / block])
                                        : fmt::format("cgroup#{}", index / block + 1));
  if (!is_named)
    cgroups.warning = fmt::format(
        "perf stored only '{}' and not the cgroups that it matched, so its {} cgroups are numbered", list,
        events.size() / block);
  return cgroups;
}

}  // namespace

RecoveredCgroups recover_cgroups(const Metadata& metadata) {
  RecoveredCgroups cgroups;
  std::vector<std::string>& assigned = cgroups.of_event;
  size_t listed_events = 0;
  size_t given = 0;
  bool has_added_events = false;
  for (const auto& [letter, value] : cgroup_options(metadata.command_line)) {
    if (letter == 'F') return for_each_cgroup(metadata.events, value);
    if (letter == 'e') listed_events += count_events(value);
    has_added_events |= letter == 'd' || letter == 'M';
    if (letter != 'G') continue;
    // The Nth name goes to the Nth event. A first name alone goes to every event so far, but still counts as
    // one.
    for (const std::string_view name : split(value, ",")) {
      assigned.resize(std::max(assigned.size(), ++given));
      if (!name.empty()) assigned[given - 1] = name;
    }
    if (given == 1) assigned.resize(std::max<size_t>(listed_events, 1), std::string(assigned.front()));
  }
  if (!assigned.empty() && listed_events != metadata.events.size()) {
    // One name may stand for several events, as on a hybrid CPU. But -G does not reach those that -d adds.
    if (std::ranges::count(assigned, assigned.front()) == std::ssize(assigned) && !has_added_events &&
        assigned.size() == listed_events) {
      assigned.resize(metadata.events.size(), std::string(assigned.front()));
    } else {
      cgroups.warning =
          "its events do not match its command line one for one, so the cgroups of -G may be misplaced";
    }
  }
  assigned.resize(std::min(assigned.size(), metadata.events.size()));
  return cgroups;
}

}  // namespace perfmill
