#include "pipeline/cli/command.h"
#include "stages/snapshot.h"

namespace perfmill {
namespace {

class SnapshotCommand final : public Command {
 public:
  Help help() const override {
    return {
        "snapshot",
        "-o TASKS.data [OPTIONS]",
        "Write the running tasks and their maps, for report --tasks-from",
        {"-o tasks.data && perf record -a --synth=no sleep 10 && perfmill report --tasks-from tasks.data"}};
  }

  void add_options(Options& options, CommonOptions& /*common*/) override {
    options.text("--proc", "DIR", "read this in place of /proc", proc_);
    options.flag("-d,--data", "include maps that are not executable, for --mem-mode", includes_data_);
  }

  Result result() const override { return Result::snapshot; }

  void run(Run& run) override {
    if (run.common.output.empty() || run.out.is_terminal()) fail("name the snapshot with -o TASKS.data");
    // Addresses and names of other users' processes, so as private as perf's own files.
    if (auto* file = dynamic_cast<AtomicFile*>(&run.out)) file->make_private();
    const SnapshotCounts counts = write_snapshot(proc_, includes_data_, run.out);
    run.warn(fmt::format("{} threads of {} processes; skipped {} tasks that vanished or could not be read",
                         counts.threads, counts.processes, counts.skipped));
  }

 private:
  Path proc_ = "/proc";
  bool includes_data_ = false;
};

}  // namespace

std::unique_ptr<Command> make_snapshot_command() { return std::make_unique<SnapshotCommand>(); }

}  // namespace perfmill
