#pragma once

#include "core/base/output.h"
#include "stages/views/named_stacks.h"

namespace perfmill {

// One line for each distinct stack, in order of name: "comm;caller;callee 123".
// Reversed, a line starts with the innermost frame and ends with the comm.
void write_folded(const NamedStacks& stacks, StackWeight weight, bool reverse, Output& out);

}  // namespace perfmill
