#include "pipeline/batch/group_night.h"

#include <ranges>

#include "core/base/text.h"
#include "pipeline/batch/run_choice.h"

namespace perfmill {
namespace {

using Verdict = GateOutcome::Verdict;

std::vector<StoredFile> files_of(auto&& runs) {
  return runs | std::views::transform(&Night::Run::file) | std::ranges::to<std::vector>();
}

}  // namespace

GroupOutcome GroupNight::finish(const Path& history_folder, const std::string& night, bool is_accepted) {
  std::vector<GroupInput> inputs;
  for (size_t item = items_.inputs.begin; item < items_.inputs.end; ++item) {
    outcome_.inputs.emplace_back(work_.name(item), work_.result(item));
    const std::optional<Night::Run> run = run_of(item);
    if (work_.result(item).repeats.empty()) inputs.push_back({work_.name(item), run});
  }
  if (const auto failure = failure_of([&] { history_ = History(history_folder); })) {
    set_error(*failure);
    announce();
    return std::move(outcome_);
  }
  const Night earlier_try = history_.night_called(night);
  RunChoice choice = choose_runs(group_.name, inputs, earlier_try, history_);
  tonight_ = {
      .name = night, .sequence = earlier_try.sequence, .pin = pin_in_force(), .runs = std::move(choice.runs)};
  completes_failed_night_ = choice.completes_failed_night;
  for (std::string& warning : choice.warnings) warn(std::move(warning));
  const bool is_rerun = std::ranges::includes(earlier_try.recordings(), tonight_.recordings());
  if (!is_rerun && (earlier_try.accepted || history_.has_nights_after(tonight_)))
    run_.say(fmt::format("{}: these runs replace those of the earlier night {}", group_.name, night));
  tonight_.accepted = !tonight_.whole_runs().empty() && (is_accepted || (is_rerun && earlier_try.accepted));

  judge();
  announce();
  // What an earlier try stored must not give way to nothing but damage.
  if (!tonight_.whole_runs().empty() || (!tonight_.runs.empty() && earlier_try.whole_runs().empty())) store();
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

// Mostly they are all the inputs, whose merge exists.
StoredFile GroupNight::merged(const std::vector<StoredFile>& runs, const Plan& plan) {
  const std::optional<StoredFile> all =
      runs == work_.files_of(items_.inputs) ? work_.merged(items_.inputs) : std::nullopt;
  return all ? *all : work_.merged(runs, plan);
}

GroupNight::DiffSides GroupNight::diff_sides(const Plan& plan) {
  const std::vector<StoredFile> runs = files_of(tonight_.whole_runs());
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
  const std::vector<StoredFile> runs = files_of(tonight_.whole_runs());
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
  tonight_.passed = outcome.verdict < Verdict::in_doubt && !tonight_.whole_runs().empty();
}

// The fault is the baseline's if the runs could start a new one. Otherwise they must not be accepted.
void GroupNight::explain_error() {
  if (!group_.gate ||
      !failure_of([&] { steps_.check_runs(files_of(tonight_.whole_runs()), *group_.gate); })) {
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
