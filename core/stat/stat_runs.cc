#include "core/stat/stat_runs.h"

#include <cmath>
#include <map>
#include <ranges>
#include <set>

namespace perfmill {
namespace {

// One event's line, or its lines for all threads, since another run has other threads or sorts them
// otherwise.
struct ListEntry {
  StatLines lines;
  double enabled = 0;  // nanoseconds; 0 if unknown

  // Of `enabled`, which comes from a percentage with two decimals.
  double rounding() const { return 0.005 / std::max(lines.front().percent_running, 0.005); }
  auto scope() const {
    const StatLine& line = lines.front();
    return std::tuple(line.aggregate.cpu, std::string_view(line.place_id), std::string_view(line.cgroup));
  }
  auto identity() const { return std::pair(std::string_view(lines.front().event), scope()); }
};

using Entries = std::span<const ListEntry>;

std::vector<ListEntry> entries_of(StatLines lines) {
  std::vector<ListEntry> entries;
  std::set<Tid> threads;
  for (const StatLine& line : lines) {
    ListEntry entry{{&line, 1}, line.is_tool_event() ? 0 : static_cast<double>(line.enabled())};
    if (line.aggregation == Aggregation::thread && !entries.empty() &&
        entries.back().identity() == entry.identity() && threads.insert(line.aggregate.tid).second) {
      ListEntry& last = entries.back();
      last = {{last.lines.data(), &line + 1}, last.enabled + entry.enabled};
    } else {
      threads = {line.aggregate.tid};
      entries.push_back(entry);
    }
  }
  return entries;
}

// Within a run, the counters of one scope are enabled and read a moment apart.
bool are_close(double first, double second, double rounding = 0) {
  return std::abs(first - second) <= std::max(first, second) * (0.02 + rounding);
}

bool were_enabled_alike(const ListEntry& first, const ListEntry& second) {
  return are_close(first.enabled, second.enabled, first.rounding() + second.rounding());
}

// Up to where an event comes again, but was enabled for another time.
size_t length_by_times(Entries entries) {
  std::map<decltype(entries.front().identity()), size_t> first_places;
  size_t new_from = 0;  // no entry from here on is a repeat
  for (size_t index = 0; index < entries.size(); ++index) {
    const ListEntry& entry = entries[index];
    const auto [first, is_new] = first_places.try_emplace(entry.identity(), index);
    if (is_new) continue;
    const size_t earliest_start = std::exchange(new_from, index + 1);
    // Among repeats, a run has already begun with an event whose time was the same by chance.
    if (earliest_start == index && first->second != 0) continue;
    const ListEntry& earlier = entries[first->second];
    if (earlier.enabled == 0 || entry.enabled == 0 || were_enabled_alike(earlier, entry)) continue;
    const auto is_of_new_run = [&](const ListEntry& each) {
      return each.scope() == entry.scope() && were_enabled_alike(each, entry) &&
             !were_enabled_alike(each, earlier);
    };
    while (index > earliest_start && is_of_new_run(entries[index - 1])) --index;
    return index;
  }
  return entries.size();
}

// Up to where the same events come over again.
size_t length_by_pattern(Entries entries) {
  for (size_t length = 1; 2 * length <= entries.size(); ++length) {
    const auto repeated =
        static_cast<size_t>(std::ranges::mismatch(entries.subspan(length), entries, {}, &ListEntry::identity,
                                                  &ListEntry::identity)
                                .in2 -
                            entries.begin());
    // If another event follows the first repeat at once, one run has named these twice.
    if (repeated > length || 2 * repeated == entries.size()) return length;
  }
  return entries.size();
}

void add_repeated_runs(Entries entries, std::vector<StatLines>& runs) {
  for (Entries run; !entries.empty(); entries = entries.subspan(run.size())) {
    const bool repeats_last = !run.empty() && std::ranges::starts_with(entries, run, {}, &ListEntry::identity,
                                                                       &ListEntry::identity);
    run = entries.first(repeats_last ? run.size() : length_by_pattern(entries));
    runs.emplace_back(run.front().lines.data(), &run.back().lines.back() + 1);
  }
}

bool is_one_list_repeated(Entries entries) {
  const size_t length = length_by_pattern(entries);
  return length < entries.size() && entries.size() % length == 0 &&
         std::ranges::starts_with(entries, entries.subspan(length), {}, &ListEntry::identity,
                                  &ListEntry::identity);
}

void add_plain_runs(StatLines lines, bool is_marked, std::vector<StatLines>& runs) {
  const std::vector<ListEntry> all = entries_of(lines);
  // Times are the weaker sign.
  if (is_marked || is_one_list_repeated(all)) return add_repeated_runs(all, runs);
  for (Entries rest = all; !rest.empty();) {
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
  // Fewer CPUs have too few digits, and a whole number may have been cut off at a decimal comma.
  const double cpus = line.cpus_utilized.value_or(0);
  return cpus >= 0.01 && cpus != std::floor(cpus) &&
         line.interval_end.value_or(0) < 0.9 * line.nanoseconds() / cpus;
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

std::vector<StatLines> split_into_runs(StatLines lines, bool is_marked) {
  const auto take_plain = [&] {
    return take_while(lines, [](const StatLine& line) { return !line.interval_end; });
  };
  std::vector<StatLines> runs;
  add_plain_runs(take_plain(), is_marked, runs);
  while (!lines.empty()) {
    const StatLines run = runs.emplace_back(take_run_with_intervals(lines));
    take_while(lines, &StatLine::is_summary);
    // JSON and --no-csv-summary do not mark a summary.
    if (const StatLines plain = take_plain(); !are_close(total_running(plain), total_running(run)))
      add_plain_runs(plain, is_marked, runs);
  }
  return runs;
}

}  // namespace perfmill
