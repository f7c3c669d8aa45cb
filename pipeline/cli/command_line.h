#pragma once

#include "pipeline/cli/command.h"

namespace perfmill {

struct Console {
  Output& out;
  Output& messages;
  // Called when all is written. The program exits there, since freeing a profile only takes time.
  std::function<void(ExitStatus)> when_done;
  bool has_piped_input = false;
};

// The whole program, but for main(). `arguments` starts with the command's name.
ExitStatus run_program(std::span<const std::string> arguments, const Console& console);

// One command, with its options.
class CommandLine {
 public:
  explicit CommandLine(std::unique_ptr<Command> command);
  static std::vector<std::unique_ptr<Command>> all_commands();
  // Refuses an unknown name.
  static std::unique_ptr<Command> command_named(std::string_view name);

  const Command& command() const { return *command_; }
  const Options& options() const { return options_; }
  const CommonOptions& common() const { return common_; }

  void parse(std::span<const std::string> arguments, const Path& folder = {}) {
    options_.parse(arguments, folder);
  }
  // In the current arena. Refusals are thrown. Inputs in `input_names` are shown under those names.
  ExitStatus run(const Console& console, const std::map<Path, std::string>& input_names = {});

 private:
  friend ExitStatus run_program(std::span<const std::string> arguments, const Console& console);

  void add_common_options();

  std::unique_ptr<Command> command_;
  Options options_;
  CommonOptions common_;
  bool wants_help_ = false;
};

// Sets what a session takes from the options, for the current arena.
void configure(Session& session, const CommonOptions& common);

}  // namespace perfmill
