#include "stages/stat_text.h"

#include <cmath>
#include <set>

#include "core/base/text.h"
#include "core/format/event_name.h"
#include "core/stat/stat_file.h"
#include "core/stat/stat_runs.h"

namespace perfmill {
namespace {

// Others are kept in millionths, which a long run's bytes would overflow.
bool is_whole(std::string_view unit) { return unit.empty() || unit == "ns" || unit == "Bytes"; }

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
                                 .scale = is_whole(line.unit) ? 1 : 1e-6});
    if (profile_.events[entry->second].attr.is_clock() && !line.unit.empty() && line.unit != "ns" &&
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
  Profile profile{dictionary, plan};
  RunReader reader(profile, plan);
  for_each_marked_part(text, [&](StatLines lines, bool is_marked) {
    for (const StatLines run : split_into_runs(lines, is_marked)) reader.add_run(run);
  });
  return profile;
}

}  // namespace perfmill
