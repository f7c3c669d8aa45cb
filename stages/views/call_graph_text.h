#pragma once

#include "core/base/output.h"
#include "stages/views/call_graph.h"

namespace perfmill {

struct GraphPlace {
  uint64_t event_period = 0;
  std::string_view separator;  // of folded frames
  // When the report's first column names this frame, the graph need not start with it again.
  std::function<bool(FrameId)> is_row_itself;
  // If set, the graph goes there piece by piece, after the text so far.
  Output* direct = nullptr;
};

// In the style that the options name, as perf draws it.
void append_call_graph(std::string& out, const CallGraphs& graphs, const Entry& entry, const CallNode& root,
                       const GraphPlace& place);

// A JSON array of nodes: {"frames": [...], "period": N, "samples": N, "children": [...]}.
// `direct` is as in GraphPlace.
void append_call_graph_json(std::string& out, const CallGraphs& graphs, const Entry& entry,
                            const CallNode& root, Output* direct);

}  // namespace perfmill
