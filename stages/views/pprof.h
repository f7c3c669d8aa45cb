#pragma once

#include "core/base/output.h"
#include "stages/views/named_stacks.h"

namespace perfmill {

void add_pprof_needs(Plan& plan, bool with_lines);

// A gzipped profile.proto with two values for each sample: its count, and its period.
void write_pprof(const NamedStacks& stacks, const std::string& event_name, StackWeight weight, Output& out);

}  // namespace perfmill
