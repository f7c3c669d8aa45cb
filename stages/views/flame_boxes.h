// The boxes of a flame graph, before they are drawn.
#pragma once

#include "stages/views/flame_graph.h"

namespace perfmill {

struct FlameWeight {
  uint64_t width = 0;
  uint64_t baseline = 0;  // of a differential graph
};

struct FlameBox {
  std::string_view name;
  FrameKind kind = FrameKind::command;
  size_t depth = 0;
  uint64_t start = 0;
  FlameWeight weight;
  FlameWeight own;  // of the stacks that end in it
};

// The root, and then those with at least this share of its width: parents first, and from left to right.
std::vector<FlameBox> flame_boxes(const NamedStacks& stacks, const FlameOptions& options, double least_share);

}  // namespace perfmill
