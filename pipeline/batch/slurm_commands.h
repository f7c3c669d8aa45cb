// Slurm's own programs, and what they answer.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace perfmill {

// The most tasks that a job array may have.
size_t slurm_array_limit();

// Takes sbatch's arguments, and returns the job's id.
std::string submit_slurm_job(std::vector<std::string> arguments);

// By name, since Slurm forgets the id of a job that has ended. Calls `on_wait`, if set, once it finds one.
void wait_for_slurm_jobs(const std::string& name, std::function<void()> on_wait);

}  // namespace perfmill
