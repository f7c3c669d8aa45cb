// Trees of call paths, built only down to a threshold.
#pragma once

#include <map>
#include <mutex>

#include "stages/views/stack_list.h"

namespace perfmill {

// Frames with no fork, and no path ending, between them.
struct CallNode {
  std::vector<FrameId> frames;
  Weight total;
  Weight own;                      // of the paths that end here
  std::vector<CallNode> children;  // in no particular order
};

// Empties a map whose values are trees. They have many small nodes, so all threads free them.
template <class Map>
void clear_trees(Map& trees) {
  std::vector<CallNode*> roots;
  for (auto& [key, root] : trees) roots.push_back(&root);
  for_each_index(roots.size(), 8, [&](size_t index) { *roots[index] = {}; });
  trees.clear();
}

// Subtrees by the set of paths that gave them. The trees of a function and of its only caller are
// made of the same sets, and much of the work would otherwise go to building those again.
class SubtreeMemo {
 public:
  // A hash of the paths, with their number and weight. Two sets must agree in all to be confused.
  using Fingerprint = std::array<uint64_t, 4>;

  const CallNode* find(const Fingerprint& fingerprint);
  void keep(const Fingerprint& fingerprint, const CallNode& node);
  void clear() { clear_trees(subtrees_); }

 private:
  std::mutex mutex_;
  std::map<Fingerprint, CallNode> subtrees_;
};

struct TreeRules {
  const StackList& stacks;
  Direction direction;
  std::span<const uint32_t> classes;  // by frame: the frame that stands for it
  uint64_t least_period = 0;
  double least_share = 0;       // of what goes on from the parent
  SubtreeMemo* memo = nullptr;  // for trees that are built by the same rules
};

// Above the frames that fit in a sample. What reads a tree recurses.
inline constexpr size_t max_tree_levels = 8192;

// The root has no frames.
CallNode build_call_tree(Buffer<CallPath> paths, const TreeRules& rules);

}  // namespace perfmill
