#include "pipeline/batch/slurm.h"

#include "core/base/output.h"
#include "core/base/text.h"
#include "core/base/this_machine.h"
#include "pipeline/batch/slurm_commands.h"

namespace perfmill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ItemRange, begin, end)

namespace {

// File names reach a task as arguments and through the task file, never as shell text.
constexpr std::string_view task_script = "#!/bin/sh\nexec \"$@\"\n";

// It is there for as long as jobs may be.
Path task_script_path(const WorkList& list) { return list.task_folder() / "task.sh"; }
std::string job_name(const WorkList& list) { return "perfmill-" + digest_of(Json(list.cache)).substr(0, 12); }

void wait_for_jobs(const WorkList& list, const std::function<void()>& on_wait = {}) {
  wait_for_slurm_jobs(job_name(list), on_wait);
  remove(task_script_path(list));
}

// Returns the level of `range`: the merges of level 0 read the items themselves.
size_t add_merges(const Work& work, ItemRange range, std::vector<std::vector<ItemRange>>& levels) {
  size_t level = 0;
  for (const ItemRange& part : work.parts_of(range))
    if (part.end - part.begin > 1) level = std::max(level, add_merges(work, part, levels) + 1);
  levels.resize(std::max(levels.size(), level + 1));
  levels[level].push_back(range);
  return level;
}

class Submission {
 public:
  Submission(const WorkList& list, const SlurmSettings& settings)
      : list_(list), settings_(settings), folder_(list.task_folder()), max_tasks_(slurm_array_limit()) {
    remove_all(folder_);
    create_directories(folder_);
    write_file(task_script_path(list), task_script);
  }

  // Task t does entries t, t + tasks, and so on.
  std::string submit(std::string_view kind, const Json& entries, size_t entries_per_task) {
    const size_t tasks = std::min((entries.size() + entries_per_task - 1) / entries_per_task, max_tasks_);
    const Path task_file = folder_ / fmt::format("stage-{}.cbor", stage_++);
    store_value(task_file, {{"work", list_.to_json()},
                            {kind, entries},
                            {"tasks", tasks},
                            {"submitter", this_machine().nodename}});
    std::vector<std::string> words{"--requeue", "--open-mode=append", "--output=%A_%a.log"};
    words.append_range(settings_.sbatch_options);
    words.insert(words.end(), {"--job-name=" + job_name(list_), "--chdir=" + folder_.native(),
                               fmt::format("--array=0-{}", tasks - 1)});
    // After any outcome: one failed input must not hold back the others' merge.
    if (!last_job_.empty()) words.push_back("--dependency=afterany:" + last_job_);
    words.insert(words.end(), {task_script_path(list_), std::filesystem::read_symlink("/proc/self/exe"),
                               "batch", "--slurm-task", task_file});
    last_job_ = submit_slurm_job(words);
    return fmt::format("submitted job {}: {} {} in {} tasks", last_job_, entries.size(), kind, tasks);
  }

 private:
  const WorkList& list_;
  const SlurmSettings& settings_;
  Path folder_;
  size_t max_tasks_;
  size_t stage_ = 0;
  std::string last_job_;
};

}  // namespace

void wait_for_earlier_jobs(const WorkList& list, const std::function<void(std::string_view)>& say) {
  if (!exists(task_script_path(list))) return;
  wait_for_jobs(list, [&] {
    say(fmt::format("waiting for the jobs of an earlier run; scancel --name={} ends them", job_name(list)));
  });
}

void work_on_slurm(const WorkList& list, Work& work, std::span<const size_t> items,
                   std::span<const ItemRange> groups, const SlurmSettings& settings,
                   const std::function<void(std::string_view)>& say) {
  if (const char* clusters = std::getenv("SBATCH_CLUSTERS"); clusters && *clusters != '\0')
    fail("perfmill can only wait for jobs of the cluster that it runs on, so SBATCH_CLUSTERS is refused");
  std::vector<std::vector<ItemRange>> levels;
  for (const ItemRange& group : groups)
    if (group.end - group.begin > 1) add_merges(work, group, levels);
  Submission submission(list, settings);
  say(submission.submit("inputs", std::vector(items.begin(), items.end()), settings.files_per_task));
  const auto refusal = failure_of([&] {
    for (const std::vector<ItemRange>& level : levels) say(submission.submit("merges", level, 1));
  });
  if (refusal) say(*refusal + "; the other merges will be done here");
  wait_for_jobs(list);
}

void run_slurm_task(const Path& task_file, const std::function<void(Session&)>& configure) {
  const Json task = load_value(task_file);
  const char* index_text = std::getenv("SLURM_ARRAY_TASK_ID");
  const std::optional<size_t> index = parse_number<size_t>(index_text ? index_text : "");
  if (task.is_null() || !index) fail("--slurm-task is for the tasks that perfmill batch submits");
  const WorkList list = WorkList::from_json(task.at("work"));
  SymbolOptions symbols = list.symbols;
  symbols.files_shared_with = task.at("submitter");
  Session session(symbols);
  configure(session);
  Cache cache(list.cache);
  Work work(list, cache, session);

  const bool merges = task.contains("merges");
  const Json& entries = task.at(merges ? "merges" : "inputs");
  std::vector<size_t> items;
  for (size_t entry = *index; entry < entries.size(); entry += task.at("tasks").get<size_t>()) {
    if (merges) {
      work.merged(entries[entry].get<ItemRange>());
    } else if (!work.result(entries[entry]).error.empty()) {
      items.push_back(entries[entry]);
    }
  }
  work.convert(items);
}

}  // namespace perfmill
