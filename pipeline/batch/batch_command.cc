#include "pipeline/batch/night.h"
#include "pipeline/batch/slurm.h"
#include "pipeline/cli/command_line.h"
#include "pipeline/cli/option_values.h"

namespace perfmill {
namespace {

class BatchCommand final : public Command {
 public:
  Help help() const override {
    return {"batch",
            "JOB.toml [OPTIONS]",
            "Do a night's work: store, merge, gate and report",
            {"configs/nightly.toml", "fleet.toml --set DAY=2027-01-02 --executor slurm",
             "nightly.toml --accept parser"}};
  }

  void add_options(Options& options, CommonOptions& /*common*/) override {
    options.positionals([&](const std::string& path) {
      if (!job_file_.empty()) fail("unexpected argument '{}'; batch runs one job file", path);
      job_file_ = path;
    });
    options.flag("-n,--dry-run", "check the job and print its plan", is_dry_run_);
    options.choice("--executor", {"local", "slurm"}, "where inputs are read and merged (default: local)",
                   night_.executor);
    options.value("--set", "NAME=VALUE", "set a variable of the job file; may be repeated",
                  [&](const std::string& text) {
                    const auto [name, value] = parse_assignment("--set", text);
                    variables_[name] = value;
                  });
    options.value("--night", "NAME",
                  "tonight's name in the history (default: when the newest input was written)",
                  [&](const std::string& name) {
                    check_plain_name(name);
                    night_name_ = name;
                  });
    options.value("--accept", "GROUP",
                  "make tonight this group's new baseline, even if it regressed; may be repeated",
                  [&](const std::string& group) { night_.accepted_groups.push_back(group); });
    options.flag("--accept-all", "the same for every group", night_.accepts_all);
    options.text("--slurm-task", "FILE", "do one task of a submitted job; only perfmill itself passes this",
                 slurm_task_);
  }

  std::vector<Path> input_paths() const override { return {job_file_}; }

  void run(Run& run) override {
    if (!slurm_task_.empty())
      return run_slurm_task(slurm_task_, [&](Session& session) { configure(session, run.common); });
    if (job_file_.empty()) fail("name a job file (see perfmill batch --help)");
    const std::string text = File::open(job_file_).read_rest();
    const auto read = [&] {
      Job job = read_job(job_file_, text, variables_);
      if (!night_name_.empty()) job.night = night_name_;
      return job;
    };
    is_dry_run_ ? describe_night(read(), night_, run) : run_night(read, night_, run);
  }

 private:
  Path job_file_;
  bool is_dry_run_ = false;
  Labels variables_;
  std::string night_name_;
  NightOptions night_;
  Path slurm_task_;
};

}  // namespace

std::unique_ptr<Command> make_batch_command() { return std::make_unique<BatchCommand>(); }

}  // namespace perfmill
