// What a command is, and what it gets to work with.
#pragma once

#include "core/base/output.h"
#include "pipeline/analyze.h"
#include "pipeline/cli/options.h"
#include "stages/views/selection.h"

namespace perfmill {

enum class ExitStatus : uint8_t { done = 0, gate_failed = 1, refused = 2, partly_damaged = 3 };

// A failed gate wins over damage.
ExitStatus worse_of(ExitStatus first, ExitStatus second);

// The options that every command has, or that every command that reads recordings has.
struct CommonOptions {
  size_t jobs = 0;  // 0: as many as there are CPUs
  size_t shards = 0;
  uint64_t memory = 0;
  Path output;
  bool timings = false;
  bool quiet = false;
  SymbolOptions symbols;
  Path tasks_from;

  bool operator==(const CommonOptions&) const = default;
};

class Run {
 public:
  Run(Session& shared, Output& results, Output& messages, const CommonOptions& options)
      : session(shared), out(results), common(options), messages_(messages) {}

  std::vector<Input> inputs(const std::vector<Path>& paths) const;
  // Reads the inputs, with a progress bar on a terminal, and says on stderr what was wrong with them.
  // The profile lives as long as the run.
  Profile& analyze(std::span<Input> inputs, const Plan& plan,
                   const std::function<void(size_t, Profile&)>& adjust = {});
  InputTraits traits_of(std::span<Input> inputs, const std::function<void(Input&)>& inspect = {}) const;

  // One line on stderr. A warning is left out with --quiet.
  void say(std::string_view message);
  void warn(std::string_view message);
  // Warns of samples that the user would expect, and that are not shown.
  void explain(const Selection& rows);
  // Also notes that part of the work was damaged or failed.
  void report_damage(std::string_view message);
  void note(ExitStatus outcome) { status = worse_of(status, outcome); }

  Session& session;
  Output& out;
  const CommonOptions& common;
  bool has_piped_input = false;
  ExitStatus status = ExitStatus::done;

 private:
  Output& messages_;
  std::map<Path, std::string> input_names_;
  std::optional<Profile> profile_;
  std::optional<StageTimer> view_timer_;

  friend class CommandLine;
};

class Command {
 public:
  struct Help {
    std::string_view name;
    std::string_view arguments;
    std::string_view summary;
    std::vector<std::string_view> examples;
  };

  // Only a view can always be made again, so the others are synced to disk.
  enum class Result : uint8_t { view, stored_profile, snapshot };

  virtual ~Command() = default;

  virtual Help help() const = 0;
  virtual void add_options(Options& options, CommonOptions& common) = 0;
  // Refuses what no input could make right. A batch job asks this before any work.
  virtual void check_options(const Options& /*options*/) const {}
  virtual void run(Run& run) = 0;

  // What it would need of such inputs, so that a batch job can store enough for it.
  virtual Plan plan(const InputTraits& /*traits*/) const { return {.samples = false}; }
  // The files that it reads, which --output must never replace.
  virtual std::vector<Path> input_paths() const { return {}; }
  virtual Result result() const { return Result::view; }
  // perf has taken the letter in some commands.
  virtual bool has_short_option(char /*letter*/) const { return true; }
};

std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_gate_command();
std::unique_ptr<Command> make_stat_command();
std::unique_ptr<Command> make_merge_command();
std::unique_ptr<Command> make_batch_command();
std::unique_ptr<Command> make_snapshot_command();

}  // namespace perfmill
