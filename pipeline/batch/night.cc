#include "pipeline/batch/night.h"

#include <fmt/chrono.h>

#include "core/base/file_lock.h"
#include "pipeline/batch/group_night.h"
#include "pipeline/batch/slurm.h"
#include "pipeline/cli/command_line.h"

namespace perfmill {
namespace {

// When its newest input was written, so a rerun after midnight is still the same night. Dates may be
// fixed or wrong, so it ends with a digest of which inputs there are.
std::string default_night_name(const Job& job) {
  int64_t newest = 0;
  std::string states;
  for (const JobGroup& group : job.groups)
    for (const JobInput& input : group.inputs)
      if (struct stat status{}; stat(input.path.c_str(), &status) == 0) {
        newest = std::max(newest, modification_time(status));
        append_format(states, "{} {} {}\n", input.name, status.st_size, modification_time(status));
      }
  return fmt::format("{:%Y-%m-%dT%H%M%S}Z-{:.8}", fmt::gmtime(newest / 1'000'000'000),
                     digest_of(Bytes(states)));
}

void check_acceptance(const Job& job, const NightOptions& options) {
  for (const std::string& name : options.accepted_groups)
    if (!std::ranges::contains(job.groups, name, &JobGroup::name))
      fail("--accept names no group of this job: {}", name);
  if ((options.accepts_all || !options.accepted_groups.empty()) && job.history.empty())
    fail("--accept needs a job with a 'history' folder");
}

class NightRun {
 public:
  NightRun(const Job& job, const NightOptions& options, Run& run)
      : job_(job),
        options_(options),
        run_(run),
        session_(job.symbols),
        list_{job.output / Job::cache_folder, job.symbols, job.merge_plan, job.slurm.fan_in},
        cache_(list_.cache),
        work_(list_, cache_, session_),
        steps_(job, cache_, run.common),
        outcome_{job.name, job.night.empty() ? default_night_name(job) : job.night} {
    configure(session_, run.common);
    session_.timings = run.session.timings;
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
      if (!group.baseline.pinned_night.empty()) check_pinned_night(group);
      if (group.gate)
        append_format(text, "  gate   against {}\n",
                      group.baseline.is_pinned()
                          ? printable(group.baseline.pin())
                          : fmt::format("the last {} nights that passed", group.baseline.last));
      if (!job_.history.empty())
        append_format(text, "  store  {}\n",
                      printable((job_.history / group.name / outcome_.night).native()));
      for (const JobOutput& view : views_of(group)) describe_view(job_.output / folder_of(group), view);
    }
    text += "job\n";
    for (const JobOutput& view : job_.outputs) describe_view(job_.output, view);
    append_format(text, "  write  {}: {}\n", printable(job_.output.native()),
                  fmt::join(Job::summary_files, ", "));
    run_.out.write(text);
  }

  void run() {
    try {
      do_steps();
    } catch (...) {
      for (const std::string_view file : Job::summary_files) steps_.discard(file);
      throw;
    }
  }

 private:
  void do_steps() {
    create_directories(list_.cache);

    const bool uses_slurm = options_.executor == NightOptions::Executor::slurm;
    const auto say = [&](std::string_view message) { run_.warn(message); };
    const std::vector<size_t> unfinished = work_.unfinished();
    work_.forget(unfinished);
    if (!uses_slurm) work_.convert(unfinished);
    if (uses_slurm && !unfinished.empty()) work_on_slurm(list_, work_, unfinished, groups_, job_.slurm, say);
    const Nanoseconds reading_time = clock_.elapsed();

    std::vector<StoredFile> merged_groups;
    for (size_t index = 0; index < groups_.size(); ++index) {
      for (const ItemRange& inputs : {groups_[index], pinned_[index]}) work_.mark_repeats(inputs);
      const std::optional<StoredFile> merged = work_.merged(groups_[index]);
      outcome_.groups.push_back(finish_group(index, merged));
      if (merged) merged_groups.push_back(*merged);
    }
    const auto whole = job_.outputs.empty() || merged_groups.empty()
                           ? std::nullopt
                           : std::optional(work_.merged(merged_groups, job_.merge_plan));
    for (const JobOutput& view : job_.outputs) outcome_.views.push_back(write_view("", view, whole));
    write_summaries(unfinished.size(), reading_time);
    cache_.remove_unused();
  }

  static Path folder_of(const JobGroup& group) { return Path(Job::groups_folder) / group.name; }

  static std::vector<JobOutput> views_of(const JobGroup& group) {
    std::vector<JobOutput> views = group.outputs;
    views.insert(views.begin(), {"flame.svg", {"export", "--format", "flamegraph", "--title", group.name}});
    return views;
  }

  void check_pinned_night(const JobGroup& group) {
    const auto failure = failure_of([&] {
      const History history(job_.history / group.name);
      Night tonight = history.night_called(outcome_.night);
      tonight.pin = group.baseline.pin();
      history.baseline_for(tonight, group.baseline);
    });
    if (failure) run_.report_damage(fmt::format("{} could not be judged: {}", group.name, *failure));
  }

  // A file that cannot be written must not hide a regression, nor leave an earlier night's in its place.
  void write_result(const Path& file, std::string_view text) {
    const auto failure = failure_of([&] {
      create_directories((job_.output / file).parent_path());
      steps_.write(file, text);
    });
    if (!failure) return;
    run_.report_damage(*failure);
    steps_.discard(file);
  }

  GroupOutcome finish_group(size_t index, const std::optional<StoredFile>& merged) {
    const JobGroup& group = job_.groups[index];
    GroupNight night(group, {groups_[index], pinned_[index]}, work_, steps_, run_);
    GroupOutcome outcome =
        night.finish(job_.history.empty() ? Path() : job_.history / group.name, outcome_.night,
                     options_.accepts_all || std::ranges::contains(options_.accepted_groups, group.name));
    write_result(folder_of(group) / JobGroup::gate_file, outcome.gate.text);
    for (const JobOutput& view : views_of(group))
      outcome.views.push_back(write_view(folder_of(group), view, merged, &night));
    tidy_folder(job_.output / folder_of(group), {});
    return outcome;
  }

  // Only a group's view, which has its `night`, can be a diff.
  ViewOutcome write_view(const Path& folder, const JobOutput& view, std::optional<StoredFile> profile,
                         GroupNight* night = nullptr) {
    ViewOutcome outcome{folder / view.file};
    const auto failure = failure_of([&] {
      std::optional<StoredFile> baseline;
      if (view.command.front() == "diff") std::tie(baseline, profile) = night->diff_sides(view.plan);
      outcome.is_skipped = !profile;
      if (!profile) return steps_.remove_stale(view.command, outcome.file);
      steps_.view(view.command, baseline, *profile, outcome.file);
    });
    outcome.error = failure.value_or("");
    if (failure) run_.report_damage(fmt::format("cannot write {}: {}", outcome.file, *failure));
    return outcome;
  }

  // Only timings.json differs between two runs over the same files.
  void write_summaries(size_t inputs_read, Nanoseconds reading_time) {
    const auto seconds = [](Nanoseconds time) { return std::chrono::duration<double>(time).count(); };
    write_result("junit.xml", night_junit(outcome_));
    write_result("index.html", index_html(outcome_));
    write_result("timings.json", json_text({{"inputs_read", inputs_read},
                                            {"inputs_reused", list_.items.size() - inputs_read},
                                            {"reading_seconds", seconds(reading_time)},
                                            {"total_seconds", seconds(clock_.elapsed())}}));
    // Last, so that its status covers the others.
    outcome_.exit_status = raw(run_.status);
    write_result("manifest.json", manifest_json(outcome_));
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
  check_acceptance(job, options);
  NightRun(job, options, run).describe();
}

void run_night(absl::FunctionRef<Job()> read, const NightOptions& options, Run& run) {
  const Job job = read();
  check_acceptance(job, options);
  bool has_waited = false;
  const auto say_waiting = [&](std::string_view message) {
    has_waited = true;
    run.warn(message);
  };
  const auto on_wait = [&] { say_waiting("waiting for another run of this job"); };
  const FileLock output_lock(job.output / ".lock", on_wait);
  const auto history_lock =
      job.history.empty() ? std::nullopt : std::make_optional<FileLock>(job.history / ".lock", on_wait);
  if (options.executor == NightOptions::Executor::slurm)
    wait_for_earlier_jobs({job.output / Job::cache_folder}, say_waiting);
  if (!has_waited) return NightRun(job, options, run).run();

  // Its patterns and links may lead to other files by now.
  const Job current = read();
  if (current.output != job.output || current.history != job.history)
    fail("a link to the job's folder was changed while this run waited");
  NightRun(current, options, run).run();
}

}  // namespace perfmill
