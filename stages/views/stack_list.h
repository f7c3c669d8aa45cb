// Stacks in an order that makes those with a common start neighbours. A run of neighbours then
// stands for a node of their prefix tree, and costs a call tree no more than one stack does.
#pragma once

#include "core/base/ids.h"
#include "core/base/parallel.h"

namespace perfmill {

// What a stack weighs. Only `period` decides what is kept. Sums wrap, so a weight can be taken back.
struct Weight {
  uint64_t period = 0;
  uint64_t samples = 0;

  void add(const Weight& other) { *this = {period + other.period, samples + other.samples}; }
  Weight minus(const Weight& other) const { return {period - other.period, samples - other.samples}; }
};

// The stacks from `first` to before `last`, `depth` frames in. They agree up to `agreed`.
// With `first` and `last` swapped, it takes one stack back out of another path.
struct CallPath {
  const FrameId* next;
  uint32_t first;
  uint32_t last;
  uint16_t depth;
  uint16_t agreed;
};

class StackList {
 public:
  struct Stack {
    std::span<const FrameId> frames;  // innermost first
    Weight weight;
    uint64_t family = 0;  // only stacks of one family share anything
    FrameId own{};
  };

  // `step` is 1 to walk from callee to caller, and -1 the other way. Sorting pays only where many
  // trees are made of the same stacks.
  StackList(size_t count, absl::FunctionRef<Stack(size_t)> stack_at, ptrdiff_t step, bool sorts);

  size_t size() const { return items_.size(); }
  ptrdiff_t step() const { return step_; }
  uint64_t family(size_t index) const { return items_[index].family; }
  FrameId own(size_t index) const { return items_[index].own; }
  size_t length(size_t index) const { return items_[index].length; }
  const FrameId* frame_at(size_t index, size_t depth) const {
    return items_[index].start + static_cast<ptrdiff_t>(depth) * step_;
  }
  // The frames at its start that the stack before has too.
  size_t shared(size_t index) const { return shared_[index]; }

  CallPath single(uint32_t index, uint16_t depth) const;
  CallPath withdrawn(uint32_t index, uint16_t depth) const;
  // With the stacks after it that have the same frames through `depth`.
  CallPath run_from(uint32_t index, uint16_t depth) const;

  Weight weight_of(const CallPath& path) const { return before_[path.last].minus(before_[path.first]); }
  void prefetch_item(size_t index) const { prefetch_line(&items_[index]); }
  void prefetch_frames(size_t index, size_t depth) const {
    const FrameId* lowest = step_ > 0 ? frame_at(index, depth) : frame_at(index, length(index));
    prefetch_lines(lowest, std::min<size_t>((length(index) - depth) * sizeof(FrameId) / cache_line + 2, 8));
  }
  void prefetch(const CallPath& path) const {
    prefetch_line(path.next);
    prefetch_line(&before_[path.first]);
    prefetch_line(&before_[path.last]);
  }

 private:
  struct Item {
    const FrameId* start;
    FrameId own;
    uint16_t length;
    uint64_t family;
  };

  Buffer<uint32_t> order_by_frames() const;
  size_t common_start(const Item& left, const Item& right) const;
  void link_runs();

  ptrdiff_t step_;
  Buffer<Item> items_;
  Buffer<uint16_t> shared_;  // with a zero after the last
  Buffer<uint16_t> skips_;   // how many from each on share at least as much
  Buffer<Weight> before_;    // sums of the weights before each
};

}  // namespace perfmill
