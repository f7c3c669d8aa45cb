#include "pipeline/batch/night.h"

#include <fmt/chrono.h>

#include <ranges>

#include "pipeline/batch/night_report.h"
#include "pipeline/batch/slurm.h"
#include "pipeline/batch/steps.h"
#include "pipeline/cli/command_line.h"

namespace perfmill {
namespace {

using Verdict = GateOutcome::Verdict;

// When its newest input was written, so a rerun after midnight is still the same night.
std::string default_night_name(const Job& job) {
  int64_t newest = 0;
  for (const JobGroup& group : job.groups)
    for (const JobInput& input : group.inputs)
      if (struct stat status{}; stat(input.path.c_str(), &status) == 0)
        newest = std::max(newest, modification_time(status));
  return fmt::format("{:%Y-%m-%dT%H%M%S}.{:03}Z", fmt::gmtime(newest / 1'000'000'000),
                     newest / 1'000'000 % 1000);
}

class NightRun {
 public:
  NightRun(const Job& job, const NightOptions& options, Run& run)
      : job_(job),
        options_(options),
        run_(run),
        session_(job.symbols),
        list_{job.output / ".cache", job.symbols, job.merge_plan, job.slurm.fan_in},
        cache_(list_.cache),
        work_(list_, cache_, session_),
        steps_(job, cache_, run.common),
        outcome_{job.name, job.night.empty() ? default_night_name(job) : job.night} {
    configure(session_, run.common);
    session_.timings = run.session.timings;
    for (const std::string& name : options.accepted_groups)
      if (!std::ranges::contains(job.groups, name, &JobGroup::name))
        fail("--accept names no group of this job: {}", name);
    if ((options.accepts_all || !options.accepted_groups.empty()) && job.history.empty())
      fail("--accept needs a job with a 'history' folder");
    for (const JobGroup& group : job.groups)
      groups_.push_back({list_.add(group.inputs, group.labels, job.plan), list_.items.size()});
    for (const JobGroup& group : job.groups)
      pinned_.push_back({list_.add(group.baseline.pinned_files, {}, job.pinned_plan), list_.items.size()});
  }

  void describe() {
    const std::vector<size_t> unfinished = work_.unfinished();
    std::string text =
        fmt::format("job {}, night {}: {} of {} inputs to read {}\n", printable(job_.name), outcome_.night,
                    unfinished.size(), list_.items.size(),
                    options_.executor == NightOptions::Executor::slurm ? "on Slurm" : "on this machine");
    const auto describe_view = [&](const Path& folder, const JobOutput& view) {
      append_format(text, "  write  {}: {}\n", printable((folder / view.file).native()),
                    printable(fmt::to_string(fmt::join(view.command, " "))));
    };
    for (size_t index = 0; index < groups_.size(); ++index) {
      const JobGroup& group = job_.groups[index];
      append_format(text, "group {}\n", group.name);
      for (size_t item = groups_[index].begin; item < groups_[index].end; ++item)
        append_format(text, "  {}  {}\n", std::ranges::binary_search(unfinished, item) ? "read " : "reuse",
                      printable(list_.items[item].name));
      if (group.gate)
        append_format(text, "  gate   against {}\n",
                      group.baseline.is_pinned()
                          ? printable(pin_of(group))
                          : fmt::format("the last {} nights that passed", group.baseline.last));
      if (!job_.history.empty())
        append_format(text, "  store  {}\n",
                      printable((job_.history / group.name / outcome_.night).native()));
      for (const JobOutput& view : views_of(group)) describe_view(job_.output / folder_of(group), view);
    }
    text += "job\n";
    for (const JobOutput& view : job_.outputs) describe_view(job_.output, view);
    append_format(text, "  write  {}: index.html, manifest.json, junit.xml, timings.json\n",
                  printable(job_.output.native()));
    run_.out.write(text);
  }

  void run() {
    const auto on_wait = [&] { run_.warn("waiting for another run of this job"); };
    const FolderLock output_lock(job_.output, on_wait);
    const auto history_lock =
        job_.history.empty() ? std::nullopt : std::make_optional<FolderLock>(job_.history, on_wait);
    create_directories(list_.cache);

    const std::vector<size_t> unfinished = work_.unfinished();
    work_.forget(unfinished);
    if (options_.executor == NightOptions::Executor::local) work_.convert(unfinished);
    if (options_.executor == NightOptions::Executor::slurm && !unfinished.empty())
      work_on_slurm(list_, work_, unfinished, groups_, job_.slurm,
                    [&](std::string_view message) { run_.warn(message); });
    const Nanoseconds reading_time = clock_.elapsed();

    std::vector<StoredFile> merged_groups;
    for (size_t index = 0; index < groups_.size(); ++index) {
      const std::optional<StoredFile> merged = work_.merged(groups_[index]);
      outcome_.groups.push_back(finish_group(index, merged));
      if (merged) merged_groups.push_back(*merged);
    }
    const auto whole = job_.outputs.empty() || merged_groups.empty()
                           ? std::nullopt
                           : std::optional(work_.merged(merged_groups, job_.merge_plan));
    for (const JobOutput& view : job_.outputs)
      outcome_.views.push_back(write_view("", view, whole, std::nullopt));
    write_summaries(unfinished.size(), reading_time);
    cache_.remove_unused();
  }

 private:
  static Path folder_of(const JobGroup& group) { return Path("groups") / group.name; }

  static std::vector<JobOutput> views_of(const JobGroup& group) {
    std::vector<JobOutput> views = group.outputs;
    views.insert(views.begin(), {"flame.svg", {"export", "--format", "flamegraph", "--title", group.name}});
    return views;
  }

  static std::string pin_of(const JobGroup& group) {
    std::string pin = group.baseline.pinned_night;
    for (const JobInput& file : group.baseline.pinned_files) pin += (pin.empty() ? "" : ", ") + file.name;
    return pin;
  }

  void report_problem(std::string_view message) {
    run_.say(message);
    run_.note(ExitStatus::partly_damaged);
  }

  // Reports what is wrong with the item. Nothing if it could not be read.
  std::optional<StoredFile> run_of(size_t item) {
    const ItemResult result = work_.result(item);
    for (const std::string& damage : result.error.empty() ? result.damage : std::vector{result.error})
      report_problem(damage);
    if (!result.error.empty()) return std::nullopt;
    return StoredFile{work_.profile_path(item), result.digest, list_.items[item].name};
  }

  // A damaged run is too short, so it would hide a regression or make a later night look like one.
  bool is_whole(size_t item) { return work_.result(item).damage.empty(); }

  // The binaries may have gone since an earlier try of this night, and then only its run has their names.
  // True if `run` is now that one.
  bool keep_better_names(StoredFile& run, const ItemResult& result, const History& history,
                         const Night& earlier_try, Night& tonight) {
    const std::string recording = digest_of(
        Bytes(fmt::format("{} {} {} {}", run.name, result.recorded, result.duration, result.samples)));
    Night::Source& source = tonight.sources[recording] = {run.digest, result.named_samples};
    const auto earlier = earlier_try.sources.find(recording);
    if (earlier == earlier_try.sources.end() || earlier->second.named_samples <= source.named_samples ||
        !std::ranges::contains(earlier_try.runs, earlier->second.run) ||
        !exists(history.path_of(earlier_try, earlier->second.run)))
      return false;
    source = earlier->second;
    run = {history.path_of(earlier_try, source.run), source.run, run.name};
    run_.warn(fmt::format("{} now has fewer symbols, so the gate and the history keep its earlier profile",
                          run.name));
    return true;
  }

  GroupOutcome finish_group(size_t index, const std::optional<StoredFile>& merged) {
    const JobGroup& group = job_.groups[index];
    const History history(job_.history.empty() ? Path() : job_.history / group.name);
    const Night earlier_try = history.night_called(outcome_.night);
    Night tonight{.name = earlier_try.name, .sequence = earlier_try.sequence, .pin = pin_of(group)};
    GroupOutcome outcome{.name = group.name, .nights = history.before(tonight)};
    std::vector<StoredFile> stored;
    std::vector<StoredFile> whole;
    bool has_lost_names = false;
    for (size_t item = groups_[index].begin; item < groups_[index].end; ++item) {
      const ItemResult& result =
          outcome.inputs.emplace_back(list_.items[item].name, work_.result(item)).second;
      std::optional<StoredFile> run = run_of(item);
      if (!run) continue;
      has_lost_names |= keep_better_names(*run, result, history, earlier_try, tonight);
      stored.push_back(*run);
      tonight.runs.push_back(run->digest);
      is_whole(item) ? whole.push_back(*run) : tonight.damaged.push_back(run->digest);
    }
    tonight.accepted = !whole.empty() &&
                       (options_.accepts_all || std::ranges::contains(options_.accepted_groups, group.name) ||
                        (earlier_try.accepted && earlier_try.runs == tonight.runs));
    if (!tonight.runs.empty() && tonight.runs != earlier_try.runs && history.has_nights_after(tonight))
      run_.say(fmt::format("{}: these runs replace those of the earlier night {}", group.name, tonight.name));

    const std::vector<StoredFile> baseline = judge(index, history, tonight, whole, outcome);
    tonight.passed = outcome.gate.verdict < Verdict::regressed && !whole.empty();
    if (merged)
      steps_.add_top_functions(has_lost_names ? work_.merged(stored, least_merge_plan()) : *merged, tonight);
    // With nothing readable tonight, what an earlier try stored must stay.
    if (!stored.empty()) history.store(tonight, stored);
    outcome.nights.push_back(std::move(tonight));

    create_directories(job_.output / folder_of(group));
    steps_.write(folder_of(group) / "gate.txt", outcome.gate.text);
    for (const JobOutput& view : views_of(group))
      outcome.views.push_back(write_view(folder_of(group), view, merged, baseline));
    tidy_folder(job_.output / folder_of(group), {});
    return outcome;
  }

  // Adds the names of its nights, or its pin, to `sources`.
  std::vector<StoredFile> baseline_of(size_t index, const History& history, const Night& tonight,
                                      std::vector<std::string>& sources) {
    const Baseline& wanted = job_.groups[index].baseline;
    std::vector<Night> nights = history.baseline_for(tonight, wanted, job_.night.empty());
    // A recording that is left over makes every night look like an earlier try, which must not end the gate.
    if (nights.empty()) nights = history.baseline_for(tonight, wanted, false);
    std::vector<StoredFile> runs;
    std::set<std::string> digests;
    for (const Night& night : nights) {
      sources.push_back(night.name);
      for (const StoredFile& run : history.runs_of(night))
        if (digests.insert(run.digest).second) runs.push_back(run);
    }
    if (!nights.empty() || wanted.pinned_files.empty()) return runs;
    sources = {tonight.pin};
    for (size_t item = pinned_[index].begin; item < pinned_[index].end; ++item)
      if (const std::optional<StoredFile> run = run_of(item); run && is_whole(item)) runs.push_back(*run);
    if (runs.empty()) fail("no pinned file can be read");
    return runs;
  }

  // On both sides, a run would hide a change in the others.
  std::vector<StoredFile> runs_to_judge(std::span<const StoredFile> runs,
                                        std::span<const StoredFile> baseline) {
    const auto old = baseline | std::views::transform(&StoredFile::digest) | std::ranges::to<std::set>();
    const auto is_new = [&](const StoredFile& run) { return !old.contains(run.digest); };
    const auto fresh = runs | std::views::filter(is_new) | std::ranges::to<std::vector>();
    if (fresh.empty() || fresh.size() == runs.size()) return {runs.begin(), runs.end()};
    run_.warn(
        fmt::format("the baseline already has {} of tonight's runs, such as {}; only the others are judged",
                    runs.size() - fresh.size(), std::ranges::find_if_not(runs, is_new)->name));
    return fresh;
  }

  // Returns the baseline's runs.
  std::vector<StoredFile> judge(size_t index, const History& history, const Night& tonight,
                                std::span<const StoredFile> runs, GroupOutcome& outcome) {
    const JobGroup& group = job_.groups[index];
    GateOutcome& gate = outcome.gate;
    std::vector<StoredFile> baseline;
    std::vector<std::string> sources;
    try {
      baseline = baseline_of(index, history, tonight, sources);
      const bool has_only_counts = std::ranges::all_of(outcome.inputs, [](const auto& input) {
        return input.second.has_counts && input.second.samples == 0;
      });
      if (group.gate && !has_only_counts)
        gate = steps_.gate(baseline, runs_to_judge(runs, baseline), *group.gate, group.name);
    } catch (const Error& error) {
      gate = {.verdict = Verdict::error,
              .text = fmt::format("{}\n", error.what()),
              .cases = {{group.name + ".gate", "gate", JunitCase::Outcome::error, error.what()}}};
    }
    gate.baseline = std::move(sources);
    if (tonight.accepted && gate.verdict >= Verdict::regressed) {
      gate.verdict = Verdict::accepted;
      for (JunitCase& each : gate.cases) each.outcome = JunitCase::Outcome::passed;
    }
    if (gate.verdict == Verdict::regressed) run_.note(ExitStatus::gate_failed);
    if (gate.verdict == Verdict::error)
      report_problem(fmt::format("{} cannot be judged: {}", group.name, trim(gate.text)));
    Commentary(run_.out).write(fmt::format(
        "{}: {}\n{}", group.name, verdict_name(gate.verdict),
        gate.verdict == Verdict::regressed || gate.verdict == Verdict::no_baseline ? gate.text : ""));
    return baseline;
  }

  ViewOutcome write_view(const Path& folder, const JobOutput& view, const std::optional<StoredFile>& profile,
                         const std::optional<std::vector<StoredFile>>& baseline) {
    ViewOutcome outcome{folder / view.file};
    const bool is_diff = view.command.front() == "diff";
    outcome.is_skipped = !profile || (is_diff && (!baseline || baseline->empty()));
    try {
      if (outcome.is_skipped || !profile) {
        steps_.remove_stale(outcome.file);
      } else {
        steps_.view(view.command,
                    is_diff && baseline ? std::optional(work_.merged(*baseline, view.plan)) : std::nullopt,
                    *profile, outcome.file);
      }
    } catch (const Error& error) {
      outcome.error = error.what();
      report_problem(fmt::format("cannot write {}: {}", outcome.file, outcome.error));
    }
    return outcome;
  }

  // Only timings.json differs between two runs over the same files.
  void write_summaries(size_t inputs_read, Nanoseconds reading_time) {
    const auto seconds = [](Nanoseconds time) { return std::chrono::duration<double>(time).count(); };
    outcome_.exit_status = raw(run_.status);
    steps_.write("junit.xml", night_junit(outcome_));
    steps_.write("index.html", index_html(outcome_));
    steps_.write("manifest.json", manifest_json(outcome_));
    steps_.write("timings.json", json_text({{"inputs_read", inputs_read},
                                            {"inputs_reused", list_.items.size() - inputs_read},
                                            {"reading_seconds", seconds(reading_time)},
                                            {"total_seconds", seconds(clock_.elapsed())}}));
    tidy_folder(job_.output, {});
    run_.warn(fmt::format("read {} inputs and reused {}; see {}", inputs_read,
                          list_.items.size() - inputs_read, (job_.output / "index.html").native()));
  }

  const Job& job_;
  const NightOptions& options_;
  Run& run_;
  const Timings clock_;
  Session session_;
  WorkList list_;
  Cache cache_;
  Work work_;
  Steps steps_;
  std::vector<ItemRange> groups_;
  std::vector<ItemRange> pinned_;
  NightOutcome outcome_;
};

}  // namespace

void describe_night(const Job& job, const NightOptions& options, Run& run) {
  NightRun(job, options, run).describe();
}

void run_night(const Job& job, const NightOptions& options, Run& run) { NightRun(job, options, run).run(); }

}  // namespace perfmill
