// The boxes of a flame graph, before they are drawn.
#pragma once

#include "stages/views/flame_graph.h"
#include "stages/views/stack_list.h"

namespace perfmill {

// In its weights, `period` is the width and `samples` is the baseline's.
struct FlameBox {
  std::string_view name;
  FrameKind kind = FrameKind::command;
  size_t depth = 0;
  uint64_t start = 0;
  Weight weight;
  Weight own;  // of the stacks that end in it
};

// The root, and then those with at least this share of its width: parents first, and from left to right.
std::vector<FlameBox> flame_boxes(const NamedStacks& stacks, const FlameOptions& options, double least_share);

}  // namespace perfmill
