#include "stages/views/stack_list.h"

#include "core/base/word_sort.h"
#include "core/profile/row.h"

namespace perfmill {

StackList::StackList(size_t count, absl::FunctionRef<Stack(size_t)> stack_at, Order order)
    : is_sorted_(order == Order::sorted) {
  Buffer<Weight> weights(count);
  items_ = tabulate<Item>(count, [&](size_t index) {
    const auto [frames, weight, family, own] = stack_at(index);
    weights[index] = weight;
    return Item{frames.data() + frames.size(), own, static_cast<uint16_t>(frames.size()), family};
  });
  const Buffer<uint32_t> sorted = is_sorted_ ? order_by_frames() : Buffer<uint32_t>();
  if (is_sorted_) items_ = in_order(items_, sorted);
  shared_ = tabulate<uint16_t>(count + 1, [&](size_t index) -> size_t {
    if (order == Order::apart || index == 0 || index == count ||
        items_[index - 1].family != items_[index].family)
      return 0;
    if (index + 8 < count) prefetch_frames(index + 8, 0);
    return common_callers(items_[index - 1].frames(), items_[index].frames());
  });
  link_runs();

  constexpr size_t block_size = 16384;
  std::vector<Weight> block_sums(count / block_size + 2);
  before_.resize(count + 1);
  before_[0] = {};
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    Weight sum;
    for (size_t index = begin; index < end; ++index) {
      sum.add(weights[is_sorted_ ? sorted[index] : index]);
      before_[index + 1] = sum;
    }
    block_sums[begin / block_size + 1] = sum;
  });
  for (size_t block = 1; block < block_sums.size(); ++block) block_sums[block].add(block_sums[block - 1]);
  for_each_index(count, block_size,
                 [&](size_t index) { before_[index + 1].add(block_sums[index / block_size]); });
}

std::pair<size_t, size_t> StackList::range_with(uint64_t first, uint64_t last) const {
  if (!is_sorted_) return {0, size()};
  return {std::ranges::lower_bound(items_, first, {}, &Item::family) - items_.begin(),
          std::ranges::upper_bound(items_, last, {}, &Item::family) - items_.begin()};
}

// Any order gives the same trees, and a better one only longer runs. So an odd last frame is ignored.
Buffer<uint32_t> StackList::order_by_frames() const {
  const auto key_of = [&](size_t index) {
    const Item& item = items_[index];
    return WordKey{size_t{1} + item.length / 2, [family = item.family, end = item.end](size_t place) {
                     if (place == 0) return family;
                     const FrameId* pair = end - 2 * place;
                     return uint64_t{raw(pair[1])} << 32 | raw(pair[0]);
                   }};
  };
  return order_by_words(size(), key_of, [&](size_t index, size_t place) {
    prefetch_line(frame_at(index, std::min(2 * place, length(index))));
    prefetch_line(frame_at(index, std::min(2 * place + 16, length(index))));
    prefetch_line(frame_at(index, std::min(2 * place + 32, length(index))));
  });
}

// A skip ends with its block at the latest, which only makes it shorter than it might be.
void StackList::link_runs() {
  skips_.resize(size());
  for_each_block(size(), 16384, [&](size_t begin, size_t end) {
    for (size_t index = end; index-- > begin;) {
      size_t next = index + 1;
      while (next < end && shared_[next] >= shared_[index]) next += skips_[next];
      skips_[index] = static_cast<uint16_t>(next - index);
    }
  });
}

}  // namespace perfmill
