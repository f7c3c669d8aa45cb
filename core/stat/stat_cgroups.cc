#include "core/stat/stat_cgroups.h"

#include <algorithm>

#include "core/base/text.h"

namespace perfmill {
namespace {

struct StatOption {
  char letter;  // 'e', 'G', or 'F' for --for-each-cgroup
  std::string_view value;
};

// The options that bear on cgroups, up to the start of the workload's own command line.
std::vector<StatOption> cgroup_options(const std::vector<std::string>& words) {
  static constexpr std::string_view letters_with_values = "CDeGIMoprtx";
  static constexpr auto names_with_values = std::to_array<std::string_view>(
      {"cpu",     "delay",   "interval-print",  "interval-count", "metrics",  "output",       "pid",
       "repeat",  "tid",     "field-separator", "filter",         "log-fd",   "pre",          "post",
       "timeout", "control", "cputype",         "td-level",       "bpf-prog", "bpf-attr-map", "pfm-events"});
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
      const char letter =
          name.starts_with("for-each") ? 'F' : (name == "cgroup" ? 'G' : (name == "event" ? 'e' : '\0'));
      if (letter != '\0' || std::ranges::contains(names_with_values, name))
        options.push_back({letter, value_from(text)});
    } else if (text.starts_with('-')) {
      if (const size_t at = text.find_first_of(letters_with_values); at != std::string_view::npos)
        options.push_back({text[at], value_from(text.substr(at + 1))});
    } else if (text.size() < 3 || !std::string_view("record").starts_with(text)) {
      break;
    }
  }
  return options;
}

// Commas inside a PMU's slashes separate terms, not events.
size_t count_events(std::string_view list) {
  size_t count = 1;
  bool is_inside = false;
  for (const char character : list) {
    is_inside ^= character == '/';
    count += character == ',' && !is_inside ? 1 : 0;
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
  for (const auto& [letter, value] : cgroup_options(metadata.command_line)) {
    if (letter == 'F') return for_each_cgroup(metadata.events, value);
    if (letter == 'e') listed_events += count_events(value);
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
    if (std::ranges::count(assigned, assigned.front()) == std::ssize(assigned) &&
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
