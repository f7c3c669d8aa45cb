#include "stages/stat_text.h"

#include <cmath>
#include <set>

#include "core/base/text.h"
#include "core/stat/metrics.h"
#include "core/stat/stat_runs.h"

namespace perfmill {
namespace {

constexpr size_t longest_stat_line = 16384;

struct NumberedLine {
  size_t number;
  std::string_view text;
  bool starts_run;
};

std::vector<NumberedLine> candidate_lines(std::string_view text) {
  text = without_byte_order_mark(text);
  std::vector<NumberedLine> lines;
  bool starts_run = true;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(
        std::min(line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1), text.size()));
    starts_run |= line.starts_with("# started on");
    // A spreadsheet's error, such as #DIV/0!, is no comment, and neither is a progress bar.
    const bool is_comment = line.starts_with('#') && !line.starts_with("##") &&
                            (line.size() == 1 || std::isupper(static_cast<uint8_t>(line[1])) == 0);
    // The program's own output may stand before perf's.
    line.remove_prefix(line.size() - std::min(line.size(), longest_stat_line));
    if (!trim(line).empty() && !is_comment) lines.push_back({number, line, std::exchange(starts_run, false)});
  }
  return lines;
}

// The one under which the most lines make sense. Empty for JSON.
std::string_view choose_separator(std::span<const NumberedLine> lines) {
  constexpr size_t enough = 50;
  constexpr size_t most_candidates = 16;
  std::map<std::string_view, size_t> votes{{",", 0}, {";", 0}, {"\t", 0}, {"|", 0}};
  for (const NumberedLine& line : lines) {
    if (line.text.contains("\"counter-value\"")) return "";
    if (const auto separator = separator_in(line.text); separator && votes.size() < most_candidates)
      votes.emplace(*separator, 0);
    for (auto& [separator, count] : votes) {
      try {
        count += parse_separated_stat_line(line.text, separator) ? 1 : 0;
      } catch (const Error&) {
        ++count;
      }
      if (count == enough) return separator;
    }
  }
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

// One for each line. It has no event if the line is not perf's.
std::vector<StatLine> parse_lines(std::span<const NumberedLine> lines) {
  const std::string_view separator = choose_separator(lines);
  std::vector<StatLine> parsed(lines.size());
  std::vector<std::string> problems(lines.size());
  for_each_index(lines.size(), 1024, [&](size_t index) {
    try {
      parsed[index] = (separator.empty() ? parse_json_stat_line(lines[index].text)
                                         : parse_separated_stat_line(lines[index].text, separator))
                          .value_or(StatLine{});
    } catch (const Error& error) {
      problems[index] = error.what();
    }
  });
  std::set<std::string_view> events;
  for (const StatLine& line : parsed)
    if (!line.event.empty()) events.insert(line.event);
  const auto is_event = [&](std::string_view field) {
    return events.contains(field) || attr_from_name(field).type != PERF_TYPE_RAW;
  };
  for (size_t index = 0; index < lines.size(); ++index) {
    const NumberedLine& line = lines[index];
    if (!problems[index].empty()) fail("line {}: {}", line.number, problems[index]);
    if (!parsed[index].event.empty() || separator.empty()) continue;
    // Passing over a line of perf's would silently lose its count.
    const std::vector<std::string_view> fields = split_fields(line.text, separator);
    const auto event =
        std::find_if(fields.begin() + std::min<ptrdiff_t>(2, std::ssize(fields)), fields.end(), is_event);
    if (event != fields.end() && line.text.find_first_of("0123456789") != std::string_view::npos)
      fail("line {}: it names the event {}, but is cut short or mixed with other output", line.number,
           *event);
  }
  const auto is_table_heading = [](const NumberedLine& line) {
    return line.text.contains("Performance counter stats");
  };
  if (events.empty() && std::ranges::any_of(lines, is_table_heading))
    fail("it is perf stat's table for people; run perf stat -x or perf stat -j instead");
  if (events.empty())
    fail(
        "it is not a recording or a stored profile, and has no counts from perf stat -x or perf stat -j "
        "(without --metric-only)");
  return parsed;
}

class RunReader {
 public:
  RunReader(Profile& profile, const Plan& plan) : profile_(profile), plan_(plan) {}

  void add_run(StatLines lines) {
    ShadowStats& stats = profile_.inputs.emplace_back().shadow_stats;
    stats.aggregation = stats.recorded = lines.front().aggregation;
    stats.has_intervals = lines.front().interval_end.has_value();
    CountTable table;
    const Aggregation wanted = plan_.aggregation.value_or(stats.recorded);
    std::map<std::tuple<std::string_view, int32_t, Tid, std::string_view, std::string_view>, uint32_t>
        repeats;
    std::set<uint32_t> timed;
    for (const StatLine& line : lines) {
      if (line.aggregation != stats.recorded)
        fail("it mixes counts {} and {}", aggregation_name(stats.recorded),
             aggregation_name(line.aggregation));
      if (stats.interval_ends.empty() || stats.interval_ends.back() != line.interval_end.value_or(0)) {
        stats.interval_ends.push_back(line.interval_end.value_or(0));
        repeats.clear();
        timed.clear();
      }
      const uint32_t repeat =
          repeats[{line.place_id, line.aggregate.cpu, line.aggregate.tid, line.event, line.cgroup}]++;
      const uint32_t event = event_for(line, repeat);
      if (last_run_of_event_.size() <= event || last_run_of_event_[event] != profile_.inputs.size())
        stats.events.push_back(event);
      last_run_of_event_.resize(profile_.events.size());
      last_run_of_event_[event] = profile_.inputs.size();
      Aggregate aggregate = line.aggregate;
      aggregate.comm = profile_.dictionary->strings.intern(line.comm);
      // perf 6.1 gives each thread the whole run's times.
      const bool is_copy = wanted != stats.recorded && stats.recorded == Aggregation::thread &&
                           line.is_tool_event() && !timed.insert(event).second;
      if (line.state != StatLine::State::not_supported && !is_copy)
        table.add({static_cast<uint32_t>(stats.interval_ends.size() - 1), event, aggregate.within(wanted)},
                  count_of(line, profile_.events[event].scale));
    }
    if (!stats.has_intervals) stats.interval_ends = {elapsed_time(lines)};
    choose_aggregation(stats, plan_.aggregation);
    stats.counts = std::move(table).take_rows();
  }

 private:
  uint32_t event_for(const StatLine& line, uint32_t repeat) {
    // perf 6.12 adds the PMU to some names and 6.1 does not, and they are the same event.
    std::string name = line.event;
    if (constexpr std::string_view suffix = " [software]"; name.ends_with(suffix))
      name.resize(name.size() - suffix.size());
    const auto [entry, is_new] = events_.try_emplace({name, line.cgroup, repeat}, profile_.events.size());
    // A clock that name= has renamed still shows by its metric.
    const bool is_renamed_clock = is_new && line.cpus_utilized && attr_from_name(name).type == PERF_TYPE_RAW;
    if (is_new)
      profile_.events.push_back({.name = name,
                                 .cgroup = line.cgroup,
                                 .repeat = repeat,
                                 .attr = attr_from_name(is_renamed_clock ? "task-clock" : name),
                                 .unit = line.unit,
                                 .scale = line.unit.empty() || line.unit == "ns" ? 1 : 1e-6});
    if (is_clock(profile_.events[entry->second].attr) && !line.unit.empty() && line.unit != "ns" &&
        line.unit != "msec")
      fail("it gives {} in '{}', and perf writes it in msec", name, line.unit);
    if (profile_.events[entry->second].unit != line.unit)
      fail("it gives {} in both '{}' and '{}'", name, profile_.events[entry->second].unit, line.unit);
    return entry->second;
  }

  static uint64_t to_count(long double value) {
    if (!(value < 0x1p64L - 1)) fail("a count does not fit in 64 bits");
    return static_cast<uint64_t>(std::round(value));
  }

  static Count count_of(const StatLine& line, double scale) {
    if (line.state == StatLine::State::not_counted)
      return {.enabled = line.percent_running < 100 ? 1U : 0U, .members = line.members};
    return {to_count(scale == 1 ? line.value : line.value * 1e6L),
            std::max<uint64_t>(to_count(line.enabled()), 1), std::max<uint64_t>(line.running, 1),
            line.members};
  }

  // The text has no elapsed time, but a clock's "CPUs utilized" was divided by it.
  static uint64_t elapsed_time(StatLines lines) {
    long double nanoseconds = 0;
    double cpus = 0;
    for (const StatLine& line : lines) {
      if (line.event.starts_with("duration_time") && line.value > 0) return to_count(line.value);
      if (!line.cpus_utilized) continue;
      nanoseconds += line.nanoseconds();
      cpus += *line.cpus_utilized;
    }
    return cpus > 0 ? to_count(nanoseconds / cpus) : 0;
  }

  Profile& profile_;
  const Plan& plan_;
  std::map<std::tuple<std::string, std::string, uint32_t>, uint32_t> events_;
  std::vector<size_t> last_run_of_event_;  // counted from 1
};

}  // namespace

bool could_be_stat_text(Bytes bytes) { return !bytes.substr(0, 4096).contains('\0'); }

Profile read_stat_text(std::string_view text, const Plan& plan,
                       const std::shared_ptr<Dictionary>& dictionary) {
  const std::vector<NumberedLine> lines = candidate_lines(text);
  std::vector<StatLine> parsed = parse_lines(lines);
  Profile profile{dictionary, plan};
  RunReader reader(profile, plan);
  // The lines between two comments move up to the front, since a long file has millions.
  size_t size = 0;
  const auto add_runs = [&] {
    for (const StatLines run : split_into_runs(std::span(parsed).first(std::exchange(size, 0))))
      reader.add_run(run);
  };
  for (size_t index = 0; index < lines.size(); ++index) {
    if (lines[index].starts_run) add_runs();
    if (!parsed[index].event.empty()) std::swap(parsed[size++], parsed[index]);
  }
  add_runs();
  return profile;
}

}  // namespace perfmill
