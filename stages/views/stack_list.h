// Stacks in an order that makes those with common callers neighbours. A run of neighbours then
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

// How a tree reads a stack, as the step from one frame to the next in memory.
enum class Direction : int8_t { to_callees = -1, to_callers = 1 };

// The stacks from `first` to before `last`, `depth` frames along. They agree up to `agreed`.
struct StackRun {
  uint32_t first;
  uint32_t last;
  uint16_t depth;
  uint16_t agreed;

  bool operator==(const StackRun&) const = default;

  // Takes these stacks back out of another run.
  StackRun withdrawn() const { return {last, first, depth, agreed}; }
  // The same stacks, read in `direction` from their frame at `from`. They must agree up to that.
  StackRun starting_at(uint16_t from, Direction direction) const {
    return direction == Direction::to_callees ? StackRun{first, last, from, agreed}
                                              : StackRun{first, last, 0, static_cast<uint16_t>(from + 1)};
  }
};

// A run, with its frame at hand.
struct CallPath : StackRun {
  const FrameId* next;
};

// Depths count from the outermost frame.
class StackList {
 public:
  struct Stack {
    std::span<const FrameId> frames;  // innermost first
    Weight weight;
    uint64_t family = 0;  // only stacks of one family share anything
    FrameId own{};
  };

  enum class Order : uint8_t {
    apart,     // no stack shares anything
    as_given,  // neighbours were sampled at about the same time, and share many callers
    sorted     // pays only where many trees are made of the same stacks
  };

  StackList(size_t count, absl::FunctionRef<Stack(size_t)> stack_at, Order order);

  size_t size() const { return items_.size(); }
  uint64_t family(size_t index) const { return items_[index].family; }
  FrameId own(size_t index) const { return items_[index].own; }
  size_t length(size_t index) const { return items_[index].length; }
  const FrameId* frame_at(size_t index, size_t depth) const { return items_[index].end - 1 - depth; }
  // The callers that the stack before has too.
  size_t shared(size_t index) const { return shared_[index]; }

  // A range that has every stack of the families from `first` to `last`, and if they are sorted, no other.
  std::pair<size_t, size_t> range_with(uint64_t first, uint64_t last) const;

  // All of one stack, in either direction.
  StackRun whole(uint32_t index) const { return {index, index + 1, 0, items_[index].length}; }
  // With the stacks after it that have the same frames through `depth`.
  StackRun run_from(uint32_t index, uint16_t depth) const {
    StackRun run{index, index + 1, depth, items_[index].length};
    for (; shared_[run.last] > depth; run.last += skips_[run.last])
      run.agreed = std::min(run.agreed, shared_[run.last]);
    return run;
  }
  CallPath path_of(const StackRun& run, Direction direction) const {
    const FrameId* end = items_[std::min(run.first, run.last)].end;
    return {run, direction == Direction::to_callees ? end - 1 - run.depth : end - run.agreed};
  }
  Weight weight_of(const StackRun& run) const { return before_[run.last].minus(before_[run.first]); }

  void prefetch_item(size_t index) const { prefetch_line(&items_[index]); }
  void prefetch_frames(size_t index, size_t depth) const {
    prefetch_lines(frame_at(index, length(index)),
                   std::min<size_t>((length(index) - depth) * sizeof(FrameId) / cache_line + 2, 8));
  }
  void prefetch(const CallPath& path) const {
    prefetch_line(path.next);
    prefetch_line(&before_[path.first]);
    prefetch_line(&before_[path.last]);
  }

 private:
  struct Item {
    const FrameId* end;
    FrameId own;
    uint16_t length;
    uint64_t family;

    std::span<const FrameId> frames() const { return {end - length, length}; }
  };

  Buffer<uint32_t> order_by_frames() const;
  void link_runs();

  bool is_sorted_;
  Buffer<Item> items_;
  Buffer<uint16_t> shared_;  // with a zero after the last
  Buffer<uint16_t> skips_;   // how many from each on share at least as much
  Buffer<Weight> before_;    // sums of the weights before each
};

}  // namespace perfmill
