#include "stages/views/gate.h"

#include <absl/container/flat_hash_map.h>

#include <ranges>

#include "core/base/regex.h"
#include "core/base/text.h"
#include "stages/views/event_choice.h"
#include "stages/views/gate_runs.h"
#include "stages/views/gate_sums.h"

namespace perfmill {
namespace {

using Outcome = FunctionVerdict::Outcome;

// A compiler numbers a function's parallel regions and lambdas by their place. Returns what their names
// share, or nothing for any other name.
std::string_view numbered_family_of(std::string_view name) {
  for (const std::string_view mark :
       {"._omp_fn.", ".omp_outlined", "::{lambda(", "::$_", "::{closure#", "lambda$", "-fun-"})
    if (const size_t place = name.find(mark); place != std::string_view::npos)
      return name.substr(0, place + mark.size());
  return {};
}

class Gate {
 public:
  Gate(const Selection& rows, std::span<const std::string> run_names, const Sides& sides,
       const GateOptions& options)
      : profile_(rows.profile()),
        sides_(sides),
        options_(options),
        event_(comparable_event(rows, run_names, options)),
        sums_(rows, event_, run_names, sides.old_runs.size(), options) {}

  GateResult judge() const {
    std::vector<Judged> judged = judged_functions(0);
    if (const double slowdown = host_slowdown(judged); slowdown > 0) judged = judged_functions(slowdown);
    find_moved_time(judged);
    GateResult result{options_, event_.name, sides_.old_runs.size(), sides_.new_runs.size()};
    // Shares add up to the same whatever happens, so their median says nothing, and neither does the
    // kernel's.
    if (options_.metric == GateOptions::Metric::period) {
      if (const std::vector<SampledValue> paces = paces_of(judged); !paces.empty()) {
        result.overall = compare_paces(paces);
        result.usual_pace = median(means_of(paces, sides_.old_nights));
      }
      result.kernel_growth_percent = kernel_growth_percent();
      result.counts_nanoseconds = profile_.events[sums_.stacks()[0].event].attr.is_clock();
    }
    add_call_paths(judged);
    for (Judged& function : judged) result.functions.push_back(std::move(function.verdict));
    std::ranges::sort(result.functions, {}, [](const FunctionVerdict& each) {
      return std::tuple(each.outcome, -each.change.growth(), std::string_view(each.name));
    });
    return result;
  }

 private:
  struct Judged {
    StringId function;
    std::vector<SampledValue> runs;
    FunctionVerdict verdict;
  };

  std::optional<double> kernel_growth_percent() const {
    const Difference kernel =
        GrowthTest({.significance = 1 - options_.confidence}, sides_).compare(sums_.kernel_values());
    const double whole = mean_of(sums_.whole_values(), kernel.old_runs);
    const double percent = 100 * kernel.growth() / whole;
    return kernel.excess() > 0 && percent > options_.fail_above ? std::optional(percent) : std::nullopt;
  }

  // What all functions grew by, as far as the old nights differ by as much.
  double host_slowdown(std::span<const Judged> judged) const {
    if (options_.metric != GateOptions::Metric::period) return 0;
    const std::vector<SampledValue> paces = paces_of(judged);
    if (paces.empty()) return 0;
    const Difference pace = compare_paces(paces);
    return pace.excess() > 0
               ? 0
               : pace.percent_of_old(std::min(pace.growth(), pace.night_margin)).value_or(0) / 100;
  }

  std::vector<Judged> judged_functions(double host_slowdown) const {
    const std::vector<StringId> functions = sums_.functions();
    const GrowthTest test({.significance = (1 - options_.confidence) / static_cast<double>(functions.size()),
                           .tolerance = options_.fail_above / 100,
                           .host_slowdown = host_slowdown},
                          sides_);
    std::vector<Judged> judged;
    for (const StringId function : functions) {
      std::vector<SampledValue> runs = sums_.values_of(function);
      FunctionVerdict verdict{std::string(profile_.text(function)), Outcome::passed, test.compare(runs)};
      // One that surely shrank needs no mention.
      const Difference& change = verdict.change;
      if (change.margin + std::min(change.growth(), 0.0) > change.tolerated ||
          change.percent_of_old(change.growth()) > options_.fail_above)
        verdict.outcome = Outcome::too_noisy;
      if (change.excess() > 0) verdict.outcome = Outcome::regressed;
      judged.push_back({function, std::move(runs), std::move(verdict)});
    }
    return judged;
  }

  // What a function may have given to new code. Since the last night, or an old speed-up would pay for that.
  double saving_of(const Judged& judged) const {
    const Difference& change = judged.verdict.change;
    const double before = mean_of(judged.runs, sides_.old_nights.back());
    const double saving = before - change.new_mean;
    // Any share grows at the cost of the others.
    return options_.metric == GateOptions::Metric::period &&
                   saving > std::max(change.allowance(), least_speed_up * before)
               ? saving
               : 0;
  }

  // Or of code that had another number.
  double growth_of_new_code(const Judged& judged, std::span<const Judged> all) const {
    const Difference& change = judged.verdict.change;
    const std::vector<SampledValue> borrowed = sums_.borrowed_values_of(judged.function);
    double growth = mean_of(borrowed, sides_.new_runs) - mean_of(borrowed, change.old_runs);
    if (const std::string_view family = numbered_family_of(judged.verdict.name); !family.empty())
      for (const Judged& other : all)
        if (other.verdict.name.starts_with(family)) growth += saving_of(other);
    return std::clamp(growth, 0.0, change.growth());
  }

  // A function's caller is not always known: there may be no stacks, a tail call leaves no frame, and frame
  // pointers skip the caller of a leaf. Inlining it, or splitting it off, then shows as a loss in one place
  // and a gain in another.
  void find_moved_time(std::span<Judged> judged) const {
    double growth = 0;
    double allowance = 0;
    double new_code = 0;
    double vanished = 0;
    double other_savings = 0;
    for (const Judged& each : judged) {
      const Difference& change = each.verdict.change;
      if (sums_.has_vanished_part(each.function)) {
        vanished += std::max(-change.growth(), 0.0);
      } else {
        other_savings += saving_of(each);
      }
      if (each.verdict.outcome != Outcome::regressed) continue;
      growth += change.growth();
      new_code += growth_of_new_code(each, judged);
      allowance = std::max(allowance, change.allowance());
    }
    if (growth - vanished - std::min(new_code, other_savings) > allowance) return;
    for (Judged& each : judged)
      if (const Difference& change = each.verdict.change;
          each.verdict.outcome == Outcome::regressed &&
          (vanished > 0 || change.excess() <= growth_of_new_code(each, judged)))
        each.verdict.outcome = Outcome::moved;
  }

  // A run's pace is the median, over the functions, of its period against their usual one. None if no
  // function counts.
  std::vector<SampledValue> paces_of(std::span<const Judged> judged) const {
    const bool has_moved_time = std::ranges::contains(
        judged, Outcome::moved, [](const Judged& each) { return each.verdict.outcome; });
    std::vector<std::vector<double>> relative(sides_.run_count());  // by run and function
    for (const Judged& each : judged) {
      const double usual = each.verdict.change.old_mean + each.verdict.change.new_mean;
      if (usual == 0 || each.verdict.outcome == Outcome::moved ||
          (has_moved_time && (sums_.has_vanished_part(each.function) || saving_of(each) > 0)))
        continue;
      for (const auto& [values, run] : std::views::zip(relative, each.runs))
        values.push_back(run.value / usual);
    }
    std::vector<SampledValue> paces;
    for (std::vector<double>& values : relative)
      if (!values.empty()) paces.push_back({median(std::move(values))});
    return paces;
  }

  Difference compare_paces(std::span<const SampledValue> paces) const {
    // With fewer runs it is as strict as with three a side, since no other test could fail them.
    const GrowthTest test({.significance = 1 - options_.confidence,
                           .tolerance = options_.fail_above / 100,
                           // A change of the code looks like noise between nights too.
                           .most_night_noise = 2 * options_.fail_above / 100,
                           .least_degrees_of_freedom = 4},
                          sides_);
    return test.compare(paces);
  }

  void add_call_paths(std::span<Judged> judged) const {
    absl::flat_hash_map<StringId, std::vector<const Row*>> owned;
    for (const Judged& each : judged)
      if (each.verdict.has_grown()) owned.try_emplace(each.function);
    if (owned.empty()) return;
    for (size_t index = 0; index < sums_.stacks().size(); ++index)
      if (const auto rows = owned.find(sums_.function_of(index)); rows != owned.end())
        rows->second.push_back(&sums_.stacks()[index]);
    for_each_index(judged.size(), 1, [&](size_t index) {
      if (const auto rows = owned.find(judged[index].function); rows != owned.end())
        judged[index].verdict.call_path =
            path_that_grew(std::move(rows->second), judged[index].verdict.change.old_runs);
    });
  }

  // From the sampled function outwards, each time to the frame whose part grew most.
  std::vector<std::string> path_that_grew(std::vector<const Row*> rows, const Runs& old_runs) const {
    std::vector<std::string> names;
    for (size_t depth = 0;; ++depth) {
      const auto name_in = [&](const Row* row) {
        return profile_.text(sums_.stacks().name(NamedStacks::stack_of(*row)[depth]));
      };
      std::erase_if(rows, [&](const Row* row) { return NamedStacks::stack_of(*row).size() <= depth; });
      std::map<std::string_view, std::vector<Totals>> frames;
      for (const Row* row : rows)
        frames.try_emplace(name_in(row), sides_.run_count())
            .first->second[run_of(profile_, *row)]
            .add({row->period, row->samples});
      const auto best = std::ranges::max_element(
          frames, {}, [&](const auto& frame) { return growth_of(frame.second, old_runs); });
      if (best == frames.end() || growth_of(best->second, old_runs) <= 0)
        return {names.rbegin(), names.rend()};
      names.emplace_back(best->first);
      std::erase_if(rows, [&](const Row* row) { return name_in(row) != best->first; });
    }
  }

  double growth_of(std::span<const Totals> sums, const Runs& old_runs) const {
    const std::vector<SampledValue> values = sums_.values_of(sums);
    return mean_of(values, sides_.new_runs) - mean_of(values, old_runs);
  }

  const Profile& profile_;
  const Sides& sides_;
  const GateOptions& options_;
  ChosenEvent event_;
  GateSums sums_;
};

}  // namespace

void GateOptions::add_needs(Plan& plan) const {
  NamedStacks::add_needs(plan);
  plan.inlines = Inlines::none;
  for (const std::string& pattern : ignore) const Regex checked_early(pattern);
}

bool GateResult::is_doubtful() const {
  const double factor = 1 + std::max(options.fail_above, 50.0) / 100;
  const auto has_grown = [&](const FunctionVerdict& function) {
    return function.outcome == Outcome::moved || function.change.new_mean > factor * function.change.old_mean;
  };
  // One lucky night lowers the mean, and would otherwise never leave the baseline.
  const bool is_unusually_slow =
      overall && is_excused_overall() && overall->new_mean - usual_pace > overall->tolerated;
  return passed() && (is_unusually_slow || std::ranges::any_of(functions, has_grown));
}

GateResult judge_runs(const Selection& rows, std::span<const std::string> run_names,
                      std::span<const Runs> old_nights, const GateOptions& options) {
  if (run_names.size() < options.least_runs())
    fail("--metric share needs at least three runs in all, or nothing could fail");
  return Gate(rows, run_names, Sides(old_nights, run_names.size()), options).judge();
}

}  // namespace perfmill
