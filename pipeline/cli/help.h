// Help, the man page and bash completion, all made from the commands' own options.
#pragma once

#include "pipeline/cli/command_line.h"

namespace perfmill {

std::string command_help(const CommandLine& line);

// The answer to --help, --version, `help COMMAND`, --man or --completion. Nothing for other arguments.
std::optional<std::string> program_text(std::span<const std::string> arguments);

}  // namespace perfmill
