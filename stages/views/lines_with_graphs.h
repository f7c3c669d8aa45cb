#pragma once

#include "core/base/output.h"
#include "stages/views/call_graph.h"

namespace perfmill {

// Gets a line's index and the text to append it to. A line with a long graph comes once all before it are
// written, and then also gets the output, which it may write to itself.
using AppendLine = absl::FunctionRef<void(size_t, std::string&, Output* direct)>;

// Writes a line for each entry, formatted on all threads. `graphs` has a line's tree while it is appended.
void write_lines_with_graphs(std::span<const Entry* const> entries, CallGraphs& graphs, Output& out,
                             AppendLine append_line);

}  // namespace perfmill
