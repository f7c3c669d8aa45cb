#include "stages/views/gate_sums.h"

#include <ranges>

namespace perfmill {

GateSums::GateSums(const Selection& rows, const ChosenEvent& event, std::span<const std::string> run_names,
                   size_t old_runs, const GateOptions& options)
    : profile_(rows.profile()),
      options_(options),
      stacks_(rows, event.includes, NamedStacks::JitNames::lasting),
      small_functions_(profile_.dictionary->strings.intern(small_functions_label)),
      ignored_(options.ignore.begin(), options.ignore.end()),
      totals_(run_names.size()),
      kernel_(run_names.size()) {
  // With the samples that filters hide, or the share of one chosen function could never change.
  for (const auto& [each, is_judged, counted] :
       std::views::zip(profile_.events, event.includes, rows.counted))
    if (is_judged) totals_[each.side].add(counted);
  choose_functions(sum_runs(SampleOwners(stacks_, run_names.size(), old_runs, options.min_samples), run_names,
                            event.name));
}

bool GateSums::ignores(StringId name) {
  const auto [entry, is_new] = is_ignored_.try_emplace(name);
  if (!is_new) return entry->second;
  const std::string_view text = profile_.text(name);
  // A pattern that is meant for functions must not catch a label by chance.
  if (text == small_functions_label || text == no_caller_label)
    return entry->second = std::ranges::any_of(options_.ignore, [&](const std::string& pattern) {
             return pattern.contains(text.substr(1, text.size() - 2));
           });
  return entry->second =
             std::ranges::any_of(ignored_, [&](const Regex& regex) { return regex.found_in(text); });
}

SumsByRun GateSums::sum_runs(const SampleOwners& owners, std::span<const std::string> run_names,
                             std::string_view event) {
  owners_ = tabulate<StringId>(stacks_.size(), [&](size_t index) {
    const Row& row = stacks_[index];
    const bool is_judged = options_.includes_kernel || !is_kernel(profile_.frame(row.own_frame()).mode);
    return is_judged ? owners.owner_of(row) : StringId::none;
  });
  constexpr double least_named_share = 0.25;
  SumsByRun sums;
  std::vector<Totals> judged(totals_.size());
  std::vector<Totals> named(totals_.size());
  for (size_t index = 0; index < stacks_.size(); ++index) {
    if (index + 16 < stacks_.size()) prefetch_lines(&stacks_[index + 16], 2);
    const Row& row = stacks_[index];
    const Totals amount{row.period, row.samples};
    const uint32_t run = run_of(profile_, row);
    if (owners_[index] == StringId::none) {
      kernel_[run].add(amount);
      continue;
    }
    const Frame& own = profile_.frame(row.own_frame());
    const StringId own_name = stacks_.name(row.own_frame());
    judged[run].add(amount);
    if (own.is_resolved()) named[run].add(amount);
    if (!ignored_.empty() &&
        (ignores(owners_[index]) || ignores(own_name) || (own.is_resolved() && ignores(own.symbol)))) {
      owners_[index] = StringId::none;
      continue;
    }
    sums[{owners_[index], run}].add(amount);
    if (owners_[index] != own_name) borrowed_[{owners_[index], run}].add(amount);
    if (owners.has_vanished(own_name)) with_vanished_part_.insert(owners_[index]);
  }
  for (size_t run = 0; run < totals_.size(); ++run) {
    if (judged[run].samples == 0)
      fail(
          "{} has no samples of {} to judge; --kernel (kernel = true in a job file) judges kernel "
          "functions too",
          run_names[run], event);
    if (static_cast<double>(named[run].samples) <
        least_named_share * static_cast<double>(judged[run].samples))
      fail("{} is unsymbolised: only {} of its {} samples have a function's name", run_names[run],
           named[run].samples, judged[run].samples);
  }
  return sums;
}

// Those that are too small to judge may be most of the time, so they count as one.
void GateSums::choose_functions(const SumsByRun& sums) {
  for (const auto& [key, sum] : sums)
    if (sum.samples >= options_.min_samples) functions_.try_emplace(key.first, totals_.size());
  std::vector<Totals> pool(totals_.size());
  for (const auto& [key, sum] : sums) {
    const auto function = functions_.find(key.first);
    (function != functions_.end() ? function->second : pool)[key.second].add(sum);
    if (function == functions_.end() && with_vanished_part_.contains(key.first))
      with_vanished_part_.insert(small_functions_);
  }
  if (std::ranges::max(pool, {}, &Totals::samples).samples >= options_.min_samples &&
      !ignores(small_functions_))
    functions_[small_functions_] = std::move(pool);
  if (functions_.empty())
    fail(
        "no run has {} samples to judge; record for longer, or lower --min-samples (min_samples in a job "
        "file)",
        options_.min_samples);
}

std::vector<StringId> GateSums::functions() const {
  std::vector names(std::from_range, functions_ | std::views::keys);
  std::ranges::sort(names, {}, [&](StringId name) { return profile_.text(name); });
  return names;
}

StringId GateSums::function_of(size_t row) const {
  return owners_[row] == StringId::none || functions_.contains(owners_[row]) ? owners_[row]
                                                                             : small_functions_;
}

std::vector<SampledValue> GateSums::borrowed_values_of(StringId function) const {
  std::vector<Totals> sums(totals_.size());
  for (uint32_t run = 0; run < sums.size(); ++run)
    if (const auto part = borrowed_.find({function, run}); part != borrowed_.end()) sums[run] = part->second;
  return values_of(sums);
}

double GateSums::unit_of(size_t run) const {
  return options_.metric == GateOptions::Metric::share
             ? 100 / static_cast<double>(std::max<uint64_t>(totals_[run].period, 1))
             : 1;
}

std::vector<SampledValue> GateSums::values_of(std::span<const Totals> sums) const {
  std::vector<SampledValue> runs;
  for (const Totals& run : sums)
    runs.push_back({static_cast<double>(run.period) * unit_of(runs.size()), run.samples});
  return runs;
}

}  // namespace perfmill
