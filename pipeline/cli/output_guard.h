// Keeps a result from replacing what it must not.
#pragma once

#include "pipeline/cli/command.h"

namespace perfmill {

void refuse_to_replace_recording(const Path& path);

// Refuses an existing --output that is a recording, a binary or (but for merge) a stored profile, or that the
// command reads.
void check_output(const Command& command, const Options& options, const CommonOptions& common);

}  // namespace perfmill
