// One night of a batch job. It holds no analysis: it runs the other commands on stored profiles.
#pragma once

#include "pipeline/batch/job.h"
#include "pipeline/cli/command.h"

namespace perfmill {

struct NightOptions {
  enum class Executor : uint8_t { local, slurm };

  Executor executor = Executor::local;
  bool accepts_all = false;
  std::vector<std::string> accepted_groups;
};

void describe_night(const Job& job, const NightOptions& options, Run& run);
// Calls `read` again if it had to wait for another run.
void run_night(absl::FunctionRef<Job()> read, const NightOptions& options, Run& run);

}  // namespace perfmill
