#include "stages/views/stack_list.h"

#include <cstring>

namespace perfmill {

StackList::StackList(size_t count, absl::FunctionRef<Stack(size_t)> stack_at, ptrdiff_t step, bool sorts)
    : step_(step) {
  Buffer<Weight> weights(count);
  items_ = tabulate<Item>(count, [&](size_t index) {
    const auto [frames, weight, family] = stack_at(index);
    weights[index] = weight;
    return Item{step > 0 || frames.empty() ? frames.data() : &frames.back(), static_cast<uint32_t>(index),
                static_cast<uint16_t>(frames.size()), family};
  });
  if (sorts)
    sort_in_parallel(items_, [&](const Item& left, const Item& right) {
      if (left.family != right.family) return left.family < right.family;
      const size_t common = common_start(left, right);
      if (common == left.length || common == right.length)
        return std::pair(left.length, left.source) < std::pair(right.length, right.source);
      return left.start[static_cast<ptrdiff_t>(common) * step] <
             right.start[static_cast<ptrdiff_t>(common) * step];
    });
  shared_ = tabulate<uint16_t>(count + 1, [&](size_t index) -> size_t {
    if (!sorts || index == 0 || index == count || items_[index - 1].family != items_[index].family) return 0;
    if (index + 8 < count) prefetch_line(items_[index + 8].start);
    return common_start(items_[index - 1], items_[index]);
  });

  constexpr size_t block_size = 16384;
  std::vector<Weight> block_sums(count / block_size + 2);
  before_.resize(count + 1);
  before_[0] = {};
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    Weight sum;
    for (size_t index = begin; index < end; ++index) {
      sum.add(weights[items_[index].source]);
      before_[index + 1] = sum;
    }
    block_sums[begin / block_size + 1] = sum;
  });
  for (size_t block = 1; block < block_sums.size(); ++block) block_sums[block].add(block_sums[block - 1]);
  for_each_index(count, block_size,
                 [&](size_t index) { before_[index + 1].add(block_sums[index / block_size]); });
}

size_t StackList::common_start(const Item& left, const Item& right) const {
  constexpr ptrdiff_t stride = 4;
  const ptrdiff_t limit = std::min(left.length, right.length);
  const auto lowest = [&](ptrdiff_t depth) { return step_ > 0 ? depth : -(depth + stride - 1); };
  ptrdiff_t depth = 0;
  while (depth + stride <= limit &&
         std::memcmp(left.start + lowest(depth), right.start + lowest(depth), stride * sizeof(FrameId)) == 0)
    depth += stride;
  while (depth < limit && left.start[depth * step_] == right.start[depth * step_]) ++depth;
  return static_cast<size_t>(depth);
}

CallPath StackList::single(uint32_t index, uint16_t depth) const {
  return {frame_at(index, depth), index, index + 1, depth, items_[index].length};
}

CallPath StackList::withdrawn(uint32_t index, uint16_t depth) const {
  return {frame_at(index, depth), index + 1, index, depth, items_[index].length};
}

CallPath StackList::run_from(uint32_t index, uint16_t depth) const {
  CallPath path = single(index, depth);
  for (; shared_[path.last] > depth; ++path.last) path.agreed = std::min(path.agreed, shared_[path.last]);
  return path;
}

}  // namespace perfmill
