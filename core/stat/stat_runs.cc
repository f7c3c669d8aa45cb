#include "core/stat/stat_runs.h"

#include <cmath>
#include <map>
#include <ranges>
#include <set>

namespace perfmill {
namespace {

// One event's line, or its lines for all threads, since another run has other threads or sorts them
// otherwise.
struct Reading {
  StatLines lines;
  double enabled = 0;  // nanoseconds; 0 if unknown

  auto scope() const {
    const StatLine& line = lines.front();
    return std::tuple(line.aggregate.cpu, std::string_view(line.place_id), std::string_view(line.cgroup));
  }
  auto identity() const { return std::pair(std::string_view(lines.front().event), scope()); }
};

using Readings = std::span<const Reading>;

std::vector<Reading> readings_of(StatLines lines) {
  std::vector<Reading> readings;
  std::set<Tid> threads;
  for (const StatLine& line : lines) {
    Reading reading{{&line, 1}, line.is_tool_event() ? 0 : static_cast<double>(line.enabled())};
    if (line.aggregation == Aggregation::thread && !readings.empty() &&
        readings.back().identity() == reading.identity() && threads.insert(line.aggregate.tid).second) {
      Reading& last = readings.back();
      last = {{last.lines.data(), &line + 1}, last.enabled + reading.enabled};
    } else {
      threads = {line.aggregate.tid};
      readings.push_back(reading);
    }
  }
  return readings;
}

// Within a run, the counters of one scope are enabled and read a moment apart.
bool are_close(double first, double second) {
  return std::abs(first - second) <= std::max(first, second) / 50;
}

// Up to where an event comes again, but was enabled for another time.
size_t length_by_times(Readings readings) {
  std::map<decltype(readings.front().identity()), size_t> first_places;
  bool follows_repeat = false;
  for (size_t index = 0; index < readings.size(); ++index) {
    const Reading& reading = readings[index];
    const auto [entry, is_new] = first_places.try_emplace(reading.identity(), index);
    // Among repeats, a run has already begun with an event whose time was the same by chance.
    const bool may_start_run = !std::exchange(follows_repeat, !is_new) || entry->second == 0;
    const double earlier = readings[entry->second].enabled;
    if (!may_start_run || earlier == 0 || reading.enabled == 0 || are_close(earlier, reading.enabled))
      continue;
    const auto is_of_new_run = [&](const Reading& each) {
      return each.scope() == reading.scope() && are_close(each.enabled, reading.enabled) &&
             !are_close(each.enabled, earlier);
    };
    while (is_of_new_run(readings[index - 1])) --index;
    return index;
  }
  return readings.size();
}

// Up to where the same events come over again.
size_t length_by_pattern(Readings readings) {
  for (size_t length = 1; 2 * length <= readings.size(); ++length) {
    const auto repeated = static_cast<size_t>(
        std::ranges::mismatch(readings.subspan(length), readings, {}, &Reading::identity, &Reading::identity)
            .in2 -
        readings.begin());
    // If another event follows the first repeat at once, one run has named these twice.
    if (repeated > length || 2 * repeated == readings.size()) return length;
  }
  return readings.size();
}

void add_repeated_runs(Readings readings, std::vector<StatLines>& runs) {
  for (Readings run; !readings.empty(); readings = readings.subspan(run.size())) {
    const bool repeats_last =
        !run.empty() && std::ranges::starts_with(readings, run, {}, &Reading::identity, &Reading::identity);
    run = readings.first(repeats_last ? run.size() : length_by_pattern(readings));
    runs.emplace_back(run.front().lines.data(), &run.back().lines.back() + 1);
  }
}

void add_plain_runs(StatLines lines, std::vector<StatLines>& runs) {
  const std::vector<Reading> all = readings_of(lines);
  for (Readings rest = all; !rest.empty();) {
    const size_t length = length_by_times(rest);
    add_repeated_runs(rest.first(length), runs);
    rest = rest.subspan(length);
  }
}

StatLines take_while(StatLines& lines, const auto& belongs) {
  const StatLines taken(lines.begin(), std::ranges::find_if_not(lines, belongs));
  lines = lines.subspan(taken.size());
  return taken;
}

// perf divides a clock by the interval that was asked for, even if the program ended before that was over.
bool ended_in_first_interval(const StatLine& line) {
  // Fewer CPUs have too few digits.
  const double cpus = line.cpus_utilized.value_or(0);
  return cpus >= 0.01 && line.interval_end.value_or(0) < 0.9 * line.nanoseconds() / cpus;
}

StatLines take_run_with_intervals(StatLines& lines) {
  const StatLine* const first = lines.data();
  uint64_t end = first->interval_end.value_or(0);
  const StatLines first_interval =
      take_while(lines, [&](const StatLine& line) { return line.interval_end == end; });
  if (std::ranges::none_of(first_interval, ended_in_first_interval))
    take_while(lines, [&](const StatLine& line) {
      return line.interval_end >= std::exchange(end, line.interval_end.value_or(0));
    });
  return {first, lines.data()};
}

double total_running(StatLines lines) {
  double total = 0;
  for (const StatLine& line : lines) total += line.is_tool_event() ? 0 : static_cast<double>(line.running);
  return total;
}

}  // namespace

std::vector<StatLines> split_into_runs(StatLines lines) {
  const auto take_plain = [&] {
    return take_while(lines, [](const StatLine& line) { return !line.interval_end; });
  };
  std::vector<StatLines> runs;
  add_plain_runs(take_plain(), runs);
  while (!lines.empty()) {
    const StatLines run = runs.emplace_back(take_run_with_intervals(lines));
    take_while(lines, &StatLine::is_summary);
    // JSON and --no-csv-summary do not mark a summary.
    if (const StatLines plain = take_plain(); !are_close(total_running(plain), total_running(run)))
      add_plain_runs(plain, runs);
  }
  return runs;
}

}  // namespace perfmill
