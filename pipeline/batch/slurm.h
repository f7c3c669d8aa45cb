// Does a job's work on a Slurm cluster that shares the file system. Slurm schedules and retries;
// only the result files say what got done.
#pragma once

#include "pipeline/batch/work.h"

namespace perfmill {

// Tasks of a run that was killed may still be at work. This comes first.
void wait_for_earlier_jobs(const WorkList& list, const std::function<void(std::string_view)>& say);

// Submits the items as a job array and each level of merges as one that depends on the level
// before, and returns when Slurm has none of them left.
void work_on_slurm(const WorkList& list, Work& work, std::span<const size_t> items,
                   std::span<const ItemRange> groups, const SlurmSettings& settings,
                   const std::function<void(std::string_view)>& say);

// What each element of those arrays runs.
void run_slurm_task(const Path& task_file, const std::function<void(Session&)>& configure);

}  // namespace perfmill
