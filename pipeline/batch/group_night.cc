#include "pipeline/batch/group_night.h"

#include <ranges>

#include "core/base/text.h"

namespace perfmill {

GroupNight::GroupNight(const Job& job, const JobGroup& group, const std::string& night, Work& work,
                       Steps& steps, Run& run)
    : job_(job),
      group_(group),
      work_(work),
      steps_(steps),
      run_(run),
      history_(job.history.empty() ? Path() : job.history / group.name),
      earlier_try_(history_.night_called(night)),
      tonight_{.name = night, .sequence = earlier_try_.sequence, .pin = group.baseline.pin()},
      outcome_{.name = group.name, .nights = history_.before(tonight_)} {}

GroupOutcome GroupNight::finish(const GroupItems& items, const std::optional<StoredFile>& merged,
                                bool is_accepted) {
  for (size_t item = items.inputs.begin; item < items.inputs.end; ++item) add_run(item);
  const bool has_same_runs = tonight_.runs == earlier_try_.runs;
  tonight_.accepted = !whole_runs_.empty() && (is_accepted || (earlier_try_.accepted && has_same_runs));
  if (!runs_.empty() && !has_same_runs && history_.has_nights_after(tonight_))
    run_.say(fmt::format("{}: these runs replace those of the earlier night {}", group_.name, tonight_.name));

  judge(items.pinned);
  tonight_.passed = outcome_.gate.verdict < GateOutcome::Verdict::regressed && !whole_runs_.empty();
  if (merged)
    steps_.add_top_functions(has_lost_names_ ? work_.merged(runs_, least_merge_plan()) : *merged, tonight_);
  // With nothing readable tonight, what an earlier try stored must stay.
  if (!runs_.empty()) history_.store(tonight_, runs_);
  outcome_.nights.push_back(tonight_);
  return std::move(outcome_);
}

// Reports what is wrong with the item. Nothing if it could not be read.
std::optional<StoredFile> GroupNight::run_of(size_t item) {
  const ItemResult result = work_.result(item);
  for (const std::string& damage : result.error.empty() ? result.damage : std::vector{result.error})
    run_.report_damage(damage);
  if (!result.error.empty()) return std::nullopt;
  return StoredFile{work_.profile_path(item), result.digest, work_.name(item)};
}

void GroupNight::add_run(size_t item) {
  const ItemResult& result = outcome_.inputs.emplace_back(work_.name(item), work_.result(item)).second;
  std::optional<StoredFile> run = run_of(item);
  if (!run) return;
  keep_better_names(*run, result);
  runs_.push_back(*run);
  tonight_.runs.push_back(run->digest);
  result.damage.empty() ? whole_runs_.push_back(*run) : tonight_.damaged.push_back(run->digest);
}

// The binaries may have gone since an earlier try of this night, and then only its run has their names.
void GroupNight::keep_better_names(StoredFile& run, const ItemResult& result) {
  const std::string recording = digest_of(
      Bytes(fmt::format("{} {} {} {}", run.name, result.recorded, result.duration, result.samples)));
  Night::Source& source = tonight_.sources[recording] = {run.digest, result.named_samples};
  const auto earlier = earlier_try_.sources.find(recording);
  if (earlier == earlier_try_.sources.end() || earlier->second.named_samples <= source.named_samples ||
      !std::ranges::contains(earlier_try_.runs, earlier->second.run) ||
      !exists(history_.path_of(earlier_try_, earlier->second.run)))
    return;
  source = earlier->second;
  run = {history_.path_of(earlier_try_, source.run), source.run, run.name};
  has_lost_names_ = true;
  run_.warn(fmt::format("{} now has fewer symbols, so the gate and the history keep its earlier profile",
                        run.name));
}

// Adds the names of its nights, or its pin, to `sources`.
void GroupNight::find_baseline(ItemRange pinned, std::vector<std::string>& sources) {
  std::vector<Night> nights = history_.baseline_for(tonight_, group_.baseline, job_.night.empty());
  // A recording that is left over makes every night look like an earlier try, which must not end the gate.
  if (nights.empty()) nights = history_.baseline_for(tonight_, group_.baseline, false);
  std::set<std::string> digests;
  for (const Night& night : nights) {
    sources.push_back(night.name);
    for (const StoredFile& run : history_.runs_of(night))
      if (digests.insert(run.digest).second) baseline_.push_back(run);
  }
  if (!nights.empty() || group_.baseline.pinned_files.empty()) return;
  sources = {tonight_.pin};
  for (size_t item = pinned.begin; item < pinned.end; ++item)
    if (const std::optional<StoredFile> run = run_of(item); run && work_.result(item).damage.empty())
      baseline_.push_back(*run);
  if (baseline_.empty()) fail("no pinned file can be read");
}

// On both sides, a run would hide a change in the others.
std::vector<StoredFile> GroupNight::runs_to_judge() {
  const auto old = baseline_ | std::views::transform(&StoredFile::digest) | std::ranges::to<std::set>();
  const auto is_new = [&](const StoredFile& run) { return !old.contains(run.digest); };
  auto fresh = whole_runs_ | std::views::filter(is_new) | std::ranges::to<std::vector>();
  if (fresh.empty() || fresh.size() == whole_runs_.size()) return whole_runs_;
  run_.warn(
      fmt::format("the baseline already has {} of tonight's runs, such as {}; only the others are judged",
                  whole_runs_.size() - fresh.size(), std::ranges::find_if_not(whole_runs_, is_new)->name));
  return fresh;
}

void GroupNight::judge(ItemRange pinned) {
  using enum GateOutcome::Verdict;
  GateOutcome& gate = outcome_.gate;
  std::vector<std::string> sources;
  try {
    find_baseline(pinned, sources);
    const bool has_only_counts = std::ranges::all_of(outcome_.inputs, [](const auto& input) {
      return input.second.has_counts && input.second.samples == 0;
    });
    if (group_.gate && !has_only_counts)
      gate = steps_.gate(baseline_, runs_to_judge(), *group_.gate, group_.name);
  } catch (const Error& failure) {
    gate = {.verdict = error,
            .text = fmt::format("{}\n", failure.what()),
            .cases = {{group_.name + ".gate", "gate", JunitCase::Outcome::error, failure.what()}}};
  }
  gate.baseline = std::move(sources);
  if (tonight_.accepted && gate.verdict >= regressed) {
    gate.verdict = accepted;
    for (JunitCase& each : gate.cases) each.outcome = JunitCase::Outcome::passed;
  }
  if (gate.verdict == regressed) run_.note(ExitStatus::gate_failed);
  if (gate.verdict == error)
    run_.report_damage(fmt::format("{} cannot be judged: {}", group_.name, trim(gate.text)));
  Commentary(run_.out).write(
      fmt::format("{}: {}\n{}", group_.name, verdict_name(gate.verdict),
                  gate.verdict == regressed || gate.verdict == no_baseline ? gate.text : ""));
}

}  // namespace perfmill
