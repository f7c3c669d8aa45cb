// The light steps of a night. Each is done again only when what it depends on has changed.
#pragma once

#include <ranges>

#include "pipeline/batch/night_report.h"
#include "pipeline/cli/command.h"

namespace perfmill {

// Runs to judge others against.
struct BaselineRuns {
  std::vector<StoredFile> files;
  std::vector<Runs> nights;  // of those, oldest first

  void add_night(std::span<const StoredFile> runs) {
    if (!runs.empty())
      nights.emplace_back(std::from_range, std::views::iota(files.size(), files.size() + runs.size()));
    files.append_range(runs);
  }
};

class Steps {
 public:
  Steps(const Job& job, Cache& cache, const CommonOptions& common)
      : job_folder_(job.folder), output_(job.output), cache_(cache), common_(common) {}

  // Runs a command on `profile`, or for diff on `baseline` and `profile`.
  void view(const std::vector<std::string>& command, const std::optional<StoredFile>& baseline,
            const StoredFile& profile, const Path& file);
  GateOutcome gate(const BaselineRuns& baseline, std::span<const StoredFile> runs, const GateOptions& options,
                   const std::string& group);
  // Fails unless they can be judged against the first of them, and so could start a baseline.
  void check_runs(std::span<const StoredFile> runs, const GateOptions& options);
  // Of `event`, or of the first that has samples.
  void add_top_functions(const StoredFile& profile, const std::string& event, Night& night);

  // Files are named from the output folder. None touches what --output would not replace.
  void write(const Path& file, std::string_view text) const;
  void discard(const Path& file) const;
  void remove_stale(const std::vector<std::string>& command, const Path& file) const;

 private:
  Json remember_verdict(const BaselineRuns& baseline, std::span<const StoredFile> runs,
                        const GateOptions& options, bool with_stacks);
  Profile read_apart(std::span<const StoredFile> files, const Plan& plan) const;
  Json judge(std::span<const StoredFile> files, std::span<const Runs> old_nights, const GateOptions& options,
             bool with_stacks) const;
  Json top_functions(const StoredFile& stored, const std::string& wanted) const;

  Path job_folder_;
  Path output_;
  Cache& cache_;
  const CommonOptions& common_;
};

}  // namespace perfmill
