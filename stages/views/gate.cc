#include "stages/views/gate.h"

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <ranges>

#include "core/base/regex.h"
#include "core/base/text.h"
#include "core/stat/significance.h"

namespace perfmill {
namespace {

constexpr double least_named_share = 0.25;

using Outcome = FunctionVerdict::Outcome;

struct RunEvents {
  std::string name;
  std::vector<bool> includes;
};

RunEvents common_event(const Selection& rows, std::span<const std::string> run_names,
                       const std::string& wanted) {
  const std::vector<EventInfo>& events = rows.profile().events;
  RunEvents common{"", std::vector<bool>(events.size())};
  for (uint32_t run = 0; run < run_names.size(); ++run) {
    const auto first = std::ranges::find(events, run, &EventInfo::side) - events.begin();
    const auto count = static_cast<size_t>(std::ranges::count(events, run, &EventInfo::side));
    const std::span totals = std::span(rows.shown).subspan(static_cast<size_t>(first), count);
    if (std::ranges::count(totals, 0, &Totals::samples) == std::ssize(totals))
      fail("{} has no samples, so it cannot be judged", run_names[run]);
    const std::span own_events = std::span(events).subspan(static_cast<size_t>(first), count);
    const auto has_common = [&](const EventInfo& event) {
      return event.name == common.name || family_of(event) == common.name;
    };
    if (run > 0 && std::ranges::none_of(own_events, has_common))
      fail("{} has no event {}, which {} has; runs of different events cannot be compared", run_names[run],
           common.name, run_names[0]);
    // Before filtering, or a filter could turn the gate to another event.
    const ChosenEvent chosen =
        choose_event(own_events, std::span(rows.counted).subspan(static_cast<size_t>(first), count),
                     run == 0 ? wanted : common.name);
    common.name = chosen.name;
    std::copy(chosen.includes.begin(), chosen.includes.end(), common.includes.begin() + first);
  }
  return common;
}

// Nights that were merged into one baseline would make any run look fast.
void check_recording_counts(const Profile& profile, const RunEvents& judged,
                            std::span<const std::string> run_names) {
  std::vector<uint64_t> counts(run_names.size());
  for (const auto& [event, is_judged] : std::views::zip(profile.events, judged.includes))
    if (is_judged) counts[event.side] = std::max({counts[event.side], event.recordings, uint64_t{1}});
  for (size_t run = 1; run < counts.size(); ++run)
    if (counts[run] != counts[0])
      fail(
          "{} and {} hold {} and {} recordings, so their periods cannot be compared; give each run its own "
          "file, or judge by share",
          run_names[0], run_names[run], counts[0], counts[run]);
}

class Gate {
 public:
  Gate(const Selection& rows, std::span<const std::string> run_names, size_t old_runs,
       const GateOptions& options)
      : profile_(rows.profile()),
        run_names_(run_names),
        old_runs_(old_runs),
        options_(options),
        event_(common_event(rows, run_names, options.event)),
        stacks_(rows, event_.includes),
        no_caller_(profile_.dictionary->strings.intern("[functions on one side only]")) {
    // With the samples that filters hide, or the share of one chosen function could never change.
    totals_.resize(run_names.size());
    for (const auto& [event, is_judged, counted] :
         std::views::zip(profile_.events, event_.includes, rows.counted))
      if (is_judged) totals_[event.side].add(counted);
  }

  GateResult judge() {
    if (options_.metric == GateOptions::Metric::period) check_recording_counts(profile_, event_, run_names_);
    find_sides();
    find_recent_functions();
    owners_ = tabulate<StringId>(stacks_.size(), [&](size_t index) { return owner_of(stacks_[index]); });
    sum_runs();
    GateResult result{options_, event_.name, old_runs_, run_names_.size() - old_runs_};
    const std::vector<StringId> judged = judged_functions();
    const Thresholds thresholds =
        thresholds_for((1 - options_.confidence) / static_cast<double>(judged.size()), run_names_.size() - 2);
    std::vector<double> ratios;
    for (const StringId function : judged) {
      const FunctionVerdict& verdict = result.functions.emplace_back(judge_function(function, thresholds));
      ratios.push_back(verdict.old_mean > 0 ? verdict.new_mean / verdict.old_mean : HUGE_VAL);
    }
    add_call_paths(judged, result.functions);
    // Shares add up to the same whatever happens, so their median says nothing.
    if (options_.metric == GateOptions::Metric::period) {
      result.overall_change = 100 * (median(ratios) - 1);
      result.is_slower_overall = *result.overall_change > options_.fail_above;
    }
    std::ranges::sort(result.functions, {}, [](const FunctionVerdict& each) {
      return std::tuple(each.outcome, each.old_mean - each.new_mean, std::string_view(each.name));
    });
    return result;
  }

 private:
  enum Side : uint8_t { on_old = 1, on_new = 2, on_both = 3 };

  size_t run_of(const Row& row) const { return profile_.events[row.event].side; }

  void find_sides() {
    sides_ = std::vector<std::atomic<uint8_t>>(profile_.dictionary->strings.size());
    for_each_index(stacks_.size(), 2048, [&](size_t index) {
      const uint8_t side = run_of(stacks_[index]) < old_runs_ ? on_old : on_new;
      const std::span<const FrameId> frames = stacks_[index].frames();
      // The row before marks the callers that it has too.
      const bool follows_its_run = index > 0 && run_of(stacks_[index - 1]) == run_of(stacks_[index]);
      const size_t shared = follows_its_run ? common_callers(frames, stacks_[index - 1].frames()) : 0;
      for (const FrameId frame : frames.first(frames.size() - shared))
        if (std::atomic<uint8_t>& sides = sides_[raw(stacks_.name(frame))];
            (sides.load(std::memory_order_relaxed) & side) == 0)
          sides |= side;
    });
  }

  // A baseline of several nights may span a rename, so that only some of its runs have the new name.
  void find_recent_functions() {
    absl::flat_hash_map<StringId, std::vector<uint64_t>> own_samples;
    for (size_t index = 0; index < stacks_.size(); ++index) {
      if (index + 16 < stacks_.size()) prefetch_lines(&stacks_[index + 16], 2);
      const Row& row = stacks_[index];
      own_samples.try_emplace(stacks_.name(row.own_frame()), run_names_.size()).first->second[run_of(row)] +=
          row.samples;
    }
    for (const auto& [function, by_run] : own_samples) {
      const auto [least, most] = std::ranges::minmax(std::span(by_run).first(old_runs_));
      const bool has_stayed = !std::ranges::contains(std::span(by_run).subspan(old_runs_), 0U);
      if (least == 0 && most >= options_.min_samples && has_stayed) sides_[raw(function)] = on_new;
    }
  }

  // A function that one side lacks was renamed, inlined or added: its caller answers for it.
  StringId owner_of(const Row& row) const {
    if (is_kernel(profile_.frame(row.own_frame()).mode) && !options_.includes_kernel) return StringId::none;
    for (const FrameId frame : row.frames()) {
      const bool is_function = frame == row.own_frame() ||
                               (profile_.frame(frame).is_resolved() && !profile_.frame(frame).is_inlined);
      if (is_function && sides_[raw(stacks_.name(frame))] == on_both) return stacks_.name(frame);
    }
    return no_caller_;
  }

  void sum_runs() {
    std::vector<Totals> judged(run_names_.size());
    std::vector<Totals> named(run_names_.size());
    std::deque<Regex> ignored(options_.ignore.begin(), options_.ignore.end());
    absl::flat_hash_map<StringId, bool> is_ignored;
    const auto ignores = [&](StringId name) {
      const auto [entry, is_new] = is_ignored.try_emplace(name);
      if (is_new)
        entry->second = std::ranges::any_of(
            ignored, [&](const Regex& regex) { return regex.found_in(profile_.text(name)); });
      return entry->second;
    };
    for (size_t index = 0; index < stacks_.size(); ++index) {
      if (index + 16 < stacks_.size()) prefetch_lines(&stacks_[index + 16], 2);
      const Row& row = stacks_[index];
      const Totals amount{row.period, row.samples};
      if (owners_[index] == StringId::none) continue;
      judged[run_of(row)].add(amount);
      if (profile_.frame(row.own_frame()).is_resolved()) named[run_of(row)].add(amount);
      if (!ignored.empty() && (ignores(owners_[index]) || ignores(stacks_.name(row.own_frame()))))
        owners_[index] = StringId::none;
      if (owners_[index] != StringId::none)
        functions_.try_emplace(owners_[index], run_names_.size()).first->second[run_of(row)].add(amount);
    }
    for (size_t run = 0; run < run_names_.size(); ++run) {
      if (judged[run].samples == 0)
        fail("{} has no samples of {} to judge; --kernel judges kernel functions too", run_names_[run],
             event_.name);
      if (static_cast<double>(named[run].samples) <
          least_named_share * static_cast<double>(judged[run].samples))
        fail("{} is unsymbolised: only {} of its {} samples have a function's name", run_names_[run],
             named[run].samples, judged[run].samples);
    }
  }

  std::vector<StringId> judged_functions() const {
    std::vector<StringId> judged;
    for (const auto& [function, runs] : functions_)
      if (std::ranges::max(runs, {}, &Totals::samples).samples >= options_.min_samples)
        judged.push_back(function);
    if (judged.empty())
      fail(
          "no function has {} samples in any run, so nothing can be judged; record for longer, or lower "
          "--min-samples (min_samples in a job file)",
          options_.min_samples);
    return judged;
  }

  // What one period of a run counts for.
  double unit_of(size_t run) const {
    return options_.metric == GateOptions::Metric::share
               ? 100 / static_cast<double>(std::max<uint64_t>(totals_[run].period, 1))
               : 1;
  }

  FunctionVerdict judge_function(StringId function, const Thresholds& thresholds) const {
    std::vector<SampledValue> runs;
    for (const Totals& run : functions_.at(function))
      runs.push_back({static_cast<double>(run.period) * unit_of(runs.size()), run.samples});
    const Difference difference =
        compare_means(std::span(runs).first(old_runs_), std::span(runs).subspan(old_runs_), thresholds);
    FunctionVerdict verdict{std::string(profile_.text(function)), Outcome::passed, difference.old_mean,
                            difference.new_mean, difference.margin};
    const double tolerated = difference.old_mean * options_.fail_above / 100;
    if (difference.margin > tolerated) verdict.outcome = Outcome::too_noisy;
    if (difference.new_mean - difference.old_mean > std::max(tolerated, difference.margin))
      verdict.outcome = Outcome::regressed;
    return verdict;
  }

  void add_call_paths(std::span<const StringId> functions, std::span<FunctionVerdict> verdicts) const {
    absl::flat_hash_map<StringId, std::vector<const Row*>> owned;
    for (const auto& [function, verdict] : std::views::zip(functions, verdicts))
      if (verdict.outcome == Outcome::regressed) owned.try_emplace(function);
    if (owned.empty()) return;
    for (size_t index = 0; index < stacks_.size(); ++index)
      if (const auto rows = owned.find(owners_[index]); rows != owned.end())
        rows->second.push_back(&stacks_[index]);
    for_each_index(functions.size(), 1, [&](size_t index) {
      if (const auto rows = owned.find(functions[index]); rows != owned.end())
        verdicts[index].call_path = path_that_grew(functions[index], rows->second);
    });
  }

  // From the function outwards, each time to the caller whose part of it grew most.
  std::vector<std::string> path_that_grew(StringId function, std::span<const Row* const> rows) const {
    std::vector<std::pair<std::span<const FrameId>, const Row*>> paths;
    for (const Row* row : rows) {
      const std::span<const FrameId> stack = NamedStacks::stack_of(*row);
      const auto own = std::ranges::find(stack, function, [&](FrameId frame) { return stacks_.name(frame); });
      paths.emplace_back(
          own == stack.end() ? stack : stack.subspan(static_cast<size_t>(own - stack.begin()) + 1), row);
    }
    std::vector<std::string> names;
    if (function != no_caller_) names.emplace_back(profile_.text(function));
    for (size_t depth = 0;; ++depth) {
      std::erase_if(paths, [&](const auto& path) { return path.first.size() <= depth; });
      std::map<std::string_view, std::vector<uint64_t>> callers;
      for (const auto& [stack, row] : paths)
        callers.try_emplace(profile_.text(stacks_.name(stack[depth])), run_names_.size())
            .first->second[run_of(*row)] += row->period;
      const auto best =
          std::ranges::max_element(callers, {}, [&](const auto& caller) { return growth_of(caller.second); });
      if (best == callers.end() || growth_of(best->second) <= 0) return {names.rbegin(), names.rend()};
      names.emplace_back(best->first);
      std::erase_if(paths, [&](const auto& path) {
        return profile_.text(stacks_.name(path.first[depth])) != best->first;
      });
    }
  }

  double growth_of(std::span<const uint64_t> periods) const {
    double growth = 0;
    for (size_t run = 0; run < periods.size(); ++run)
      growth += static_cast<double>(periods[run]) * unit_of(run) /
                (run < old_runs_ ? -static_cast<double>(old_runs_)
                                 : static_cast<double>(periods.size() - old_runs_));
    return growth;
  }

  const Profile& profile_;
  std::span<const std::string> run_names_;
  size_t old_runs_;
  const GateOptions& options_;
  RunEvents event_;
  NamedStacks stacks_;
  StringId no_caller_;
  std::vector<std::atomic<uint8_t>> sides_;  // by name
  Buffer<StringId> owners_;                  // by row; none if it is not judged
  std::vector<Totals> totals_;               // by run
  absl::flat_hash_map<StringId, std::vector<Totals>> functions_;
};

}  // namespace

void GateOptions::add_needs(Plan& plan) const {
  NamedStacks::add_needs(plan);
  plan.inlines = Inlines::none;
  for (const std::string& pattern : ignore) const Regex checked_early(pattern);
}

bool GateResult::is_doubtful() const {
  const double factor = 1 + std::max(options.fail_above, 50.0) / 100;
  return passed() && std::ranges::any_of(functions, [&](const FunctionVerdict& function) {
           return function.new_mean > factor * function.old_mean;
         });
}

GateResult judge_runs(const Selection& rows, std::span<const std::string> run_names, size_t old_runs,
                      const GateOptions& options) {
  if (run_names.size() < options.least_runs())
    fail("--metric share needs at least three runs in all, or nothing could fail");
  return Gate(rows, run_names, old_runs, options).judge();
}

}  // namespace perfmill
