// The stat table of perf stat's counts, over one or several runs.
#include "stages/views/stat_table.h"

#include <cmath>
#include <map>
#include <ranges>
#include <set>

namespace perfmill {
namespace {

// Welford's running mean and variance.
class RunningMean {
 public:
  void add(long double value) {
    const long double step = value - mean_;
    mean_ += step / ++count_;
    squares_ += step * (value - mean_);
  }
  long double mean() const { return mean_; }
  std::optional<double> standard_error() const {
    return count_ < 2 ? std::nullopt
                      : std::optional(static_cast<double>(std::sqrt(squares_ / (count_ - 1) / count_)));
  }

 private:
  long double count_ = 0;
  long double mean_ = 0;
  long double squares_ = 0;
};

// One event of one group, over the runs.
class CellSums {
 public:
  void add(size_t run, const Count& count) {
    state_ = std::max(state_, count.running == 0 ? StatCell::State::not_counted : StatCell::State::counted);
    members_ = std::max(members_, count.members);
    // It never got its turn. One that was never enabled is a true zero: its task or cgroup was idle.
    if (count.running == 0 && count.enabled != 0) return enabled_in_vain_.add(count.enabled);
    count_.add(count.value);
    by_run_.set(run, static_cast<double>(count.value));
    running_.add(count.running);
    enabled_.add(count.enabled);
  }

  StatCell cell(uint64_t members_of_group) && {
    StatCell cell{.state = state_,
                  .members = state_ == StatCell::State::not_supported ? members_of_group : members_};
    const bool is_counted = state_ == StatCell::State::counted;
    cell.enabled = static_cast<uint64_t>((is_counted ? enabled_ : enabled_in_vain_).mean());
    if (!is_counted) return cell;
    cell.count = count_.mean();
    cell.running = static_cast<uint64_t>(running_.mean());
    cell.spread = count_.standard_error().transform(
        [&](double error) { return error == 0 ? 0 : 100 * error / static_cast<double>(cell.count); });
    cell.by_run = std::move(by_run_);
    return cell;
  }

 private:
  StatCell::State state_ = StatCell::State::not_supported;
  uint64_t members_ = 0;
  RunningMean count_, running_, enabled_;
  RunningMean enabled_in_vain_;
  CountsByRun by_run_;
};

std::string label_of(const Aggregate& aggregate, Aggregation aggregation, const Profile& profile) {
  const CpuPlace& place = aggregate.place;
  const std::string die = place.die < 0 ? "" : fmt::format("-D{}", place.die);
  switch (aggregation) {
    case Aggregation::socket: return fmt::format("S{}", place.socket);
    case Aggregation::die: return fmt::format("S{}{}", place.socket, die);
    case Aggregation::core: return fmt::format("S{}{}-C{}", place.socket, die, place.core);
    case Aggregation::node: return fmt::format("N{}", place.node);
    case Aggregation::cpu: return fmt::format("CPU{}", aggregate.cpu);
    case Aggregation::thread: return fmt::format("{}-{}", profile.text(aggregate.comm), raw(aggregate.tid));
    default: return "";
  }
}

std::string counts_text(Aggregation aggregation) {
  return fmt::format("{}{}", aggregation == Aggregation::global ? "" : "counts ",
                     aggregation_name(aggregation));
}

class CountedTable final : public StatTable {
 public:
  explicit CountedTable(const Profile& profile) : profile_(profile) {
    events = profile.events;
    std::vector<bool> is_shown(events.size());
    for (const InputInfo& input : profile.inputs) {
      if (!input.has_counts()) continue;
      add_run(input);
      for (const uint32_t event : input.shadow_stats.events)
        if (!is_shown[event]) {
          is_shown[event] = true;
          shown_events.push_back(event);
        }
    }
    run_count = runs_.size();
    const auto has_elapsed_time = [](const RunCounts& run) {
      return !run.stats->interval_ends.empty() && run.stats->interval_ends.back() != 0;
    };
    if (std::ranges::any_of(runs_, has_elapsed_time) && !std::ranges::all_of(runs_, has_elapsed_time))
      warnings.emplace_back(
          "some runs give no elapsed time, so CPUs utilized rests on the others; count duration_time too");
    warn_of_uneven_events();
    if (run_count < profile.inputs.size())
      warnings.emplace_back("these are the counts, without the samples; --by shows them");
  }

  StatPart part(size_t index) const override {
    using Place = std::tuple<CpuPlace, int32_t, Tid, std::string_view>;
    struct GroupSums {
      StatGroup group;
      std::vector<CellSums> sums;
      uint64_t members = 0;
      const RunCounts* last_run = nullptr;
    };
    std::map<Place, GroupSums> groups;
    RunningMean elapsed;
    RunningMean end;
    for (const RunCounts& run : runs_) {
      const std::vector<uint64_t>& ends = run.stats->interval_ends;
      uint64_t length = 0;
      if (index < ends.size() && ends[index] != 0) {
        length = has_intervals ? run.stats->interval_length(index) : ends[index];
        end.add(ends[index]);
        elapsed.add(length);
      }
      if (index >= run.by_interval.size()) continue;
      for (const CountRow* row : run.by_interval[index]) {
        const Aggregate& aggregate = row->key.aggregate;
        auto& [group, sums, members, last_run] =
            groups[{aggregate.place, aggregate.cpu, aggregate.tid, profile_.text(aggregate.comm)}];
        if (sums.empty()) {
          group.label = label_of(aggregate, aggregation, profile_);
          group.aggregate = aggregate;
          group.comm = profile_.text(aggregate.comm);
        }
        if (std::exchange(last_run, &run) != &run)
          group.elapsed_by_run.push_back(static_cast<double>(length));
        sums.resize(events.size());
        members = std::max(members, row->count.members);
        sums[row->key.event].add(group.elapsed_by_run.size() - 1, row->count);
      }
    }
    if (groups.empty()) groups[{}].sums.resize(events.size());

    StatPart result{static_cast<uint64_t>(end.mean()), static_cast<double>(elapsed.mean()),
                    elapsed.standard_error()};
    for (auto& [place, entry] : groups) {
      StatGroup& group = result.groups.emplace_back(std::move(entry.group));
      for (CellSums& sum : entry.sums) group.cells.push_back(std::move(sum).cell(entry.members));
    }
    return result;
  }

 private:
  struct RunCounts {
    const ShadowStats* stats;
    std::vector<std::vector<const CountRow*>> by_interval;
  };

  // By name, since cgroups come and go.
  void warn_of_uneven_events() {
    std::map<std::string_view, std::set<const RunCounts*>> runs_by_name;
    for (const RunCounts& run : runs_)
      for (const uint32_t event : run.stats->events) runs_by_name[events[event].name].insert(&run);
    std::erase_if(runs_by_name, [&](const auto& each) { return each.second.size() == runs_.size(); });
    if (!runs_by_name.empty())
      warnings.push_back(
          fmt::format("only some of the runs have {}", fmt::join(std::views::keys(runs_by_name), ", ")));
  }

  void add_run(const InputInfo& input) {
    const ShadowStats& stats = input.shadow_stats;
    if (runs_.empty()) {
      title = input.command.empty() ? input.name : input.command;
      aggregation = stats.aggregation;
      has_intervals = stats.has_intervals;
    }
    if (stats.aggregation != aggregation)
      fail("{} gives {}, but an earlier input gives {}; choose one with an option, such as --total",
           input.name, counts_text(stats.aggregation), counts_text(aggregation));
    const auto is_total = [](const CountRow& row) {
      return row.key.aggregate == Aggregate{.comm = row.key.aggregate.comm};
    };
    if (aggregation != stats.recorded && aggregation != Aggregation::global && !stats.counts.empty() &&
        std::ranges::all_of(stats.counts, is_total))
      fail("{} cannot give counts {}; that needs perf stat record {}", input.name,
           aggregation_name(aggregation), aggregation == Aggregation::thread ? "-p" : "-a");
    is_elapsed_exact &= !input.is_text();
    RunCounts& run = runs_.emplace_back(RunCounts{&stats});
    // Counts after the last round marker are a round that was cut off.
    run.by_interval.resize(stats.interval_ends.size() + (stats.interval_ends.empty() ? 1 : 0));
    for (const CountRow& row : stats.counts)
      if (row.key.interval < run.by_interval.size()) run.by_interval[row.key.interval].push_back(&row);
    part_count = std::max(part_count, run.by_interval.size());
  }

  const Profile& profile_;
  std::vector<RunCounts> runs_;
};

}  // namespace

std::unique_ptr<StatTable> counted_stat_table(const Profile& profile) {
  check_intervals_agree(profile.inputs);
  return std::make_unique<CountedTable>(profile);
}

}  // namespace perfmill
