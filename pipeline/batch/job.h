// A batch job, as its TOML file describes it. docs/batch.md lists the keys.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/profile/plan.h"
#include "stages/views/gate.h"

namespace perfmill {

using Labels = std::map<std::string, std::string>;

struct JobInput {
  std::string name;  // as the job file reaches it
  Path path;
};

struct JobOutput {
  std::string file;
  std::vector<std::string> command;
  Plan plan;  // all that it needs of a baseline, which may be older than the other views
};

// For the view's command, without its name. Only diff has a baseline.
std::vector<std::string> view_arguments(std::span<const std::string> command, const Path& baseline,
                                        const Path& profile);

struct Baseline {
  size_t last = 5;  // nights that passed
  std::string pinned_night;
  std::vector<JobInput> pinned_files;

  bool is_pinned() const { return !pinned_night.empty() || !pinned_files.empty(); }
  // The pinned night or files, as text.
  std::string pin() const;
};

struct JobGroup {
  static constexpr std::string_view gate_file = "gate.txt";
  static constexpr auto own_files = std::to_array<std::string_view>({"flame.svg", gate_file});

  std::string name;
  std::vector<JobInput> inputs;
  Labels labels;
  std::vector<JobOutput> outputs;
  std::optional<GateOptions> gate;
  Baseline baseline;
};

struct SlurmSettings {
  std::vector<std::string> sbatch_options;
  size_t files_per_task = 4;
  size_t fan_in = 16;
};

struct Job {
  // In its output folder.
  static constexpr std::string_view cache_folder = ".cache";
  static constexpr std::string_view groups_folder = "groups";
  static constexpr auto summary_files =
      std::to_array<std::string_view>({"index.html", "manifest.json", "junit.xml", "timings.json"});

  std::string name;
  std::string night;
  Path folder;  // of its file
  Path output;
  Path history;  // empty for none
  SymbolOptions symbols;
  Plan plan;         // enough for every output
  Plan pinned_plan;  // enough for the gate and for diffs, since a pinned file may have kept little more
  Plan merge_plan;   // only what its views need
  std::vector<JobGroup> groups;
  std::vector<JobOutput> outputs;  // of all groups together
  SlurmSettings slurm;
};

// Checks everything that can be checked before work starts, and names the file and line of a fault.
// `variables` come before the environment, which comes before the file's own.
Job read_job(const Path& file, std::string_view text, const Labels& variables);

// Enough for a group's flame graph and its top functions.
Plan least_merge_plan();

// Whether a group's or night's name is safe as a file name.
bool is_plain_name(std::string_view name);
void check_plain_name(std::string_view name);

}  // namespace perfmill
