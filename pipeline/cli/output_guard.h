// Keeps a result from replacing what it must not.
#pragma once

#include "pipeline/cli/command.h"

namespace perfmill {

// Refuses a recording, a binary, and a stored profile unless the result is one too.
void check_replaceable(const Path& path, Command::Result result);
// The same for --output, and it refuses a file that the command reads.
void check_output(const Command& command, const Options& options, const CommonOptions& common);
// Refuses to write after the end of an input, as `>>` would.
void check_standard_output(const Command& command);

}  // namespace perfmill
