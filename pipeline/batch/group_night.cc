#include "pipeline/batch/group_night.h"

#include <ranges>

#include "core/base/text.h"

namespace perfmill {
namespace {

using Verdict = GateOutcome::Verdict;

// A damaged run is too short, so it would hide a regression or make a later night look like one.
auto whole_runs(const Night& night) {
  return night.runs | std::views::filter(std::not_fn(&Night::Run::is_damaged));
}

std::vector<StoredFile> files_of(auto&& runs) {
  return runs | std::views::transform(&Night::Run::file) | std::ranges::to<std::vector>();
}

// An earlier profile may be of a recording that another input has too. Counts have no names, and may be
// equal.
void keep_best_of_each_recording(std::vector<Night::Run>& runs) {
  std::map<std::string, uint64_t> most_names;
  for (const Night::Run& run : runs)
    most_names[run.recording] = std::max(most_names[run.recording], run.named_samples);
  std::set<std::string> seen;
  std::erase_if(runs, [&](const Night::Run& run) {
    const uint64_t most = most_names[run.recording];
    return most > 0 && (run.named_samples < most || !seen.insert(run.recording).second);
  });
}

}  // namespace

GroupOutcome GroupNight::finish(const Path& history_folder, const std::string& night, bool is_accepted) {
  std::vector<std::optional<Night::Run>> inputs;
  for (size_t item = items_.inputs.begin; item < items_.inputs.end; ++item) {
    outcome_.inputs.emplace_back(work_.name(item), work_.result(item));
    inputs.push_back(run_of(item));
  }
  if (const auto failure = failure_of([&] { history_ = History(history_folder); })) {
    set_error(*failure);
    announce();
    return std::move(outcome_);
  }
  const Night earlier_try = history_.night_called(night);
  tonight_ = {.name = night, .sequence = earlier_try.sequence, .pin = pin_in_force()};
  take_runs(inputs, earlier_try);
  leave_out_later_nights(earlier_try);
  leave_out_earlier_nights();
  const bool is_rerun = std::ranges::includes(earlier_try.recordings(), tonight_.recordings());
  if (!is_rerun && (earlier_try.accepted || history_.has_nights_after(tonight_)))
    run_.say(fmt::format("{}: these runs replace those of the earlier night {}", group_.name, night));
  tonight_.accepted = !whole_runs(tonight_).empty() && (is_accepted || (is_rerun && earlier_try.accepted));

  judge();
  announce();
  // What an earlier try stored must not give way to nothing but damage.
  if (!whole_runs(tonight_).empty() || (!tonight_.runs.empty() && whole_runs(earlier_try).empty())) store();
  outcome_.nights = history_.trend_to(tonight_);
  return std::move(outcome_);
}

void GroupNight::store() {
  const auto failure = failure_of([&] {
    steps_.add_top_functions(merged(files_of(tonight_.runs), least_merge_plan()),
                             group_.gate ? group_.gate->event : "", tonight_);
    history_.store(tonight_);
  });
  if (!failure) return;
  const std::string message = fmt::format("{}: this night is not in the history: {}", group_.name, *failure);
  run_.report_damage(message);
  outcome_.gate.text += printable(message) + '\n';
  outcome_.gate.cases.push_back({group_.name + ".history", "history", JunitCase::Outcome::error, message});
}

// Reports what is wrong with the item. Nothing if it could not be read, or is a repeat.
std::optional<Night::Run> GroupNight::run_of(size_t item) {
  const ItemResult result = work_.result(item);
  for (const std::string& damage : result.error.empty() ? result.damage : std::vector{result.error})
    run_.report_damage(damage);
  if (!result.repeats.empty())
    warn(fmt::format("{} is the same recording as {}, so it counts once", work_.name(item), result.repeats));
  if (!result.error.empty() || !result.repeats.empty()) return std::nullopt;
  return Night::Run{work_.file_of(item), result.recording, result.named_samples, !result.damage.empty()};
}

// A recording or its binaries may have come to harm since an earlier try, whose profile is then the better.
void GroupNight::take_runs(std::span<const std::optional<Night::Run>> inputs, const Night& earlier_try) {
  const bool has_new_runs = std::ranges::any_of(inputs, [&](const std::optional<Night::Run>& run) {
    return run && !run->is_damaged && !history_.first_with(*run);
  });
  const auto is_worse = [&](const std::optional<Night::Run>& run, const Night::Run& earlier) {
    // Beside new runs, a broken file is a new one too.
    if (!run || run->is_damaged) return !has_new_runs;
    return run->recording == earlier.recording && run->named_samples < earlier.named_samples;
  };
  std::map<std::string_view, const Night::Run*> by_name;
  for (const Night::Run& run : whole_runs(earlier_try)) by_name[run.file.name] = &run;
  for (const auto& [input, run] : std::views::zip(outcome_.inputs, inputs)) {
    const auto& [name, result] = input;
    if (!result.repeats.empty()) continue;
    const Night::Run* earlier = by_name[name];
    if (earlier && is_worse(run, *earlier) && is_intact(earlier->file)) {
      tonight_.runs.push_back(*earlier);
      warn(fmt::format("{} gives less than it did, so the gate and the history keep its earlier profile",
                       name));
    } else if (run) {
      tonight_.runs.push_back(*run);
    }
  }
  keep_best_of_each_recording(tonight_.runs);
}

uint64_t GroupNight::arrival_of(const Night::Run& run) const {
  const Night* first = history_.first_with(run);
  return first ? first->sequence : tonight_.sequence;
}

// When a night is judged again. They stay only where they replace all of its own.
void GroupNight::leave_out_later_nights(const Night& earlier_try) {
  const std::set<std::string> tried = earlier_try.recordings();
  if (std::ranges::any_of(tonight_.runs,
                          [&](const Night::Run& run) { return tried.contains(run.recording); }))
    std::erase_if(tonight_.runs, [&](const Night::Run& run) { return arrival_of(run) > tonight_.sequence; });
}

// A recording that is left over from one of those would hide a change in the others.
void GroupNight::leave_out_earlier_nights() {
  const auto arrival = [&](const Night::Run& run) { return arrival_of(run); };
  const auto is_older = [&](const Night::Run& run) { return arrival(run) < tonight_.sequence; };
  const std::vector older(std::from_range, tonight_.runs | std::views::filter(is_older));
  if (older.empty()) return;
  const Night& last = *history_.first_with(std::ranges::max(older, {}, arrival));
  const size_t new_count = tonight_.runs.size() - older.size();
  const auto keep_from = [&](const Night& first) {
    std::erase_if(tonight_.runs, [&](const Night::Run& run) { return arrival(run) < first.sequence; });
  };
  if (new_count == 0) {
    keep_from(last);
    warn(fmt::format("{} has no new recording since night {}", group_.name, last.name));
  } else if (!last.passed && std::cmp_less(new_count, std::ranges::count(older, last.sequence, arrival))) {
    // A few late files must not overturn a night that failed.
    keep_from(last);
    completes_failed_night_ = true;
    warn(fmt::format("{}: its {} new recordings are judged with those of night {}, which did not pass",
                     group_.name, new_count, last.name));
  } else {
    keep_from(tonight_);
    warn(fmt::format("{}: earlier nights had {} of these recordings, so only the other {} are judged",
                     group_.name, older.size(), new_count));
  }
}

// Mostly they are all the inputs, whose merge exists.
StoredFile GroupNight::merged(const std::vector<StoredFile>& runs, const Plan& plan) {
  const std::optional<StoredFile> all =
      runs == work_.files_of(items_.inputs) ? work_.merged(items_.inputs) : std::nullopt;
  return all ? *all : work_.merged(runs, plan);
}

GroupNight::DiffSides GroupNight::diff_sides(const Plan& plan) {
  const std::vector<StoredFile> runs = files_of(whole_runs(tonight_));
  if (runs.empty() || baseline_.files.empty()) return {};
  // One night, so that periods too can be set side by side.
  const std::span last_night = std::span(baseline_.files).last(baseline_.nights.back().size());
  return {work_.merged(last_night, plan), merged(runs, plan)};
}

// With the files' content, so that replacing them makes a new pin.
std::string GroupNight::pin_in_force() {
  std::string pin = group_.baseline.pin();
  for (size_t item = items_.pinned.begin; item < items_.pinned.end; ++item)
    pin += ' ' + work_.result(item).recording;
  return pin;
}

// Adds the names of its nights, or its pin, to `sources`.
void GroupNight::find_baseline(std::vector<std::string>& sources) {
  for (const Night& night : history_.baseline_for(tonight_, group_.baseline)) {
    sources.push_back(night.name);
    std::vector<StoredFile> runs = files_of(night.runs);
    for (StoredFile& run : runs) run.name += " of night " + night.name;
    baseline_.add_night(runs);
  }
  if (sources.empty() && !group_.baseline.pinned_files.empty()) {
    sources = {group_.baseline.pin()};
    std::vector<StoredFile> runs;
    for (size_t item = items_.pinned.begin; item < items_.pinned.end; ++item)
      if (const std::optional<Night::Run> run = run_of(item); run && !run->is_damaged)
        runs.push_back(run->file);
    baseline_.add_night(runs);
  }
  if (!sources.empty() && baseline_.files.empty())
    fail("its pinned baseline, {}, has no whole run", sources.front());
}

GateOutcome GroupNight::gate(const GateOptions& options) {
  const std::vector<StoredFile> runs = files_of(whole_runs(tonight_));
  // A pin never grows, so one with too few runs is left to fail.
  if (!baseline_.files.empty() &&
      (group_.baseline.is_pinned() || baseline_.files.size() + runs.size() >= options.least_runs()))
    return steps_.gate(baseline_, runs, options, group_.name);
  steps_.check_runs(runs, options);
  return {.verdict = Verdict::no_baseline,
          .text = "There is no baseline yet, so this night passes.\n",
          .cases = {{group_.name + ".gate", "gate", JunitCase::Outcome::passed, "no baseline yet"}}};
}

void GroupNight::judge() {
  GateOutcome& outcome = outcome_.gate;
  const bool has_only_counts =
      std::ranges::all_of(outcome_.inputs | std::views::values,
                          [](const ItemResult& input) { return input.has_counts && input.samples == 0; });
  std::vector<std::string> sources;
  const auto failure = failure_of([&] {
    find_baseline(sources);
    if (group_.gate && !has_only_counts) outcome = gate(*group_.gate);
  });
  if (failure) {
    set_error(*failure);
    explain_error();
  }
  outcome.baseline = std::move(sources);
  if (completes_failed_night_ && outcome.verdict == Verdict::passed) outcome.verdict = Verdict::in_doubt;
  if (tonight_.accepted && outcome.verdict >= Verdict::in_doubt) {
    outcome.verdict = Verdict::accepted;
    for (JunitCase& each : outcome.cases) each.outcome = JunitCase::Outcome::passed;
  }
  if (outcome.verdict == Verdict::in_doubt)
    outcome.text += "This night joins no baseline unless it is accepted.\n";
  tonight_.passed = outcome.verdict < Verdict::in_doubt && !whole_runs(tonight_).empty();
}

// The fault is the baseline's if the runs could start a new one. Otherwise they must not be accepted.
void GroupNight::explain_error() {
  if (!group_.gate || !failure_of([&] { steps_.check_runs(files_of(whole_runs(tonight_)), *group_.gate); })) {
    if (history_.is_kept() && !tonight_.accepted)
      outcome_.gate.text += fmt::format("--accept {} starts the baseline again from tonight\n", group_.name);
  } else {
    tonight_.accepted = false;
    for (const std::string& warning : outcome_.inputs.front().second.warnings)
      outcome_.gate.text += printable(warning) + '\n';
  }
}

void GroupNight::set_error(std::string_view reason) {
  outcome_.gate = {
      .verdict = Verdict::error,
      .text = fmt::format("{}\n", printable(reason)),
      .cases = {{group_.name + ".gate", "gate", JunitCase::Outcome::error, std::string(reason)}}};
}

void GroupNight::warn(std::string message) {
  run_.warn(message);
  outcome_.warnings.push_back(std::move(message));
}

void GroupNight::announce() {
  const GateOutcome& gate = outcome_.gate;
  if (gate.verdict == Verdict::regressed) run_.note(ExitStatus::gate_failed);
  if (gate.verdict == Verdict::error) {
    std::string_view lines = gate.text;
    run_.report_damage(fmt::format("{} cannot be judged: {}", group_.name, take_until(lines, '\n')));
    while (!lines.empty()) run_.say(fmt::format("  {}", take_until(lines, '\n')));
  }
  const bool shows_text =
      std::ranges::contains(std::array{Verdict::no_baseline, Verdict::in_doubt, Verdict::regressed},
                            gate.verdict) ||
      gate.has_kernel_grown;
  Commentary(run_.out).write(
      fmt::format("{}: {}\n{}", group_.name, verdict_name(gate.verdict), shows_text ? gate.text : ""));
}

}  // namespace perfmill
