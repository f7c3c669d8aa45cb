// Trees of call paths, built only down to a threshold.
#pragma once

#include <map>
#include <mutex>

#include "core/base/parallel.h"
#include "core/profile/frame.h"

namespace perfmill {

// What a path weighs. Only `period` decides what is kept.
struct Weight {
  uint64_t period = 0;
  uint64_t samples = 0;

  void add(const Weight& other) {
    period += other.period;
    samples += other.samples;
  }
};

// The frames of a stack that are still to be walked.
struct CallPath {
  const FrameId* next;
  uint32_t remaining;
  uint32_t weight;  // an index into TreeRules::weights
};

// Frames with no fork, and no path ending, between them.
struct CallNode {
  std::vector<FrameId> frames;
  Weight total;
  Weight own;                      // of the paths that end here
  std::vector<CallNode> children;  // in no particular order
};

// Subtrees by the set of paths that gave them. The trees of a function and of its only caller are
// made of the same sets, and most of the work would otherwise go to building those again.
class SubtreeMemo {
 public:
  const CallNode* find(uint64_t fingerprint);
  void keep(uint64_t fingerprint, const CallNode& node);

 private:
  std::mutex mutex_;
  std::map<uint64_t, CallNode> subtrees_;
};

struct TreeRules {
  std::span<const Weight> weights;
  std::span<const uint32_t> classes;  // by frame: the frame that stands for it
  ptrdiff_t step = 1;                 // 1 from callee to caller, -1 the other way
  uint64_t least_period = 0;
  double least_share = 0;  // of what goes on from the parent
  SubtreeMemo* memo = nullptr;  // for trees that are built by the same rules
};

// `stack` is innermost first.
inline CallPath path_through(std::span<const FrameId> stack, ptrdiff_t step, uint32_t weight) {
  return {step > 0 || stack.empty() ? stack.data() : &stack.back(), static_cast<uint32_t>(stack.size()),
          weight};
}

// The root has no frames. Uses up `paths`.
CallNode build_call_tree(std::span<CallPath> paths, const TreeRules& rules);

}  // namespace perfmill
