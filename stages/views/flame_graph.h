#pragma once

#include "stages/views/named_stacks.h"

namespace perfmill {

struct FlameOptions {
  std::string title;
  std::string unit;  // of the weights
  StackWeight weight = StackWeight::period;
  bool reverse = false;  // the innermost frames are merged first, and hang from the top
  // For a differential graph, by event: whether it is the baseline's. The other events give the
  // widths, and the change in each frame's share gives its colour.
  std::vector<bool> is_baseline;
  std::optional<uint64_t> whole;  // what percentages are of, if not the graph's own weight

  bool is_differential() const { return !is_baseline.empty(); }
};

// An <svg> element with zoom, search and tooltips, a few megabytes at most.
std::string flame_graph(const NamedStacks& stacks, const FlameOptions& options);

}  // namespace perfmill
