#pragma once

#include "core/base/group_equal.h"

namespace perfmill {

// Joins the parts, adds each item to the first that equals it, and returns those firsts.
// An item may be a pointer to what is hashed and added.
template <class Item, class Hash, class Equal, class Add>
Buffer<Item> merge_equal(std::vector<Buffer<Item>> parts, const Hash& hash, const Equal& equal,
                         const Add& add) {
  std::vector<size_t> starts{0};
  for (const Buffer<Item>& part : parts) starts.push_back(starts.back() + part.size());
  Buffer<Item> items(starts.back());
  for_each_block(items.size(), 16384, [&](size_t begin, size_t end) {
    auto part = static_cast<size_t>(std::ranges::upper_bound(starts, begin) - starts.begin() - 1);
    for (; begin < end; begin = starts[++part])
      std::copy_n(parts[part].data() + (begin - starts[part]), std::min(end, starts[part + 1]) - begin,
                  items.data() + begin);
  });
  parts.clear();

  const auto prefetch = [&](size_t index) {
    const auto* start = static_cast<const void*>(&items[index]);
    if constexpr (std::is_pointer_v<Item>) start = items[index];
    prefetch_line(start);
    prefetch_line(static_cast<const char*>(start) + 48);
  };
  constexpr size_t lookahead = 16;
  Buffer<uint8_t> is_first(items.size());
  const auto hash_and_mark = [&](size_t index) {
    if (index + lookahead < items.size()) prefetch(index + lookahead);
    is_first[index] = 1;
    return hash(items[index]);
  };
  group_equal(
      items.size(), hash_and_mark,
      [&](size_t left, size_t right) { return equal(items[left], items[right]); },
      [&](size_t first, size_t index) {
        if (first == index) return;
        add(items[first], items[index]);
        is_first[index] = 0;
      },
      prefetch);
  return gather<Item>(
      items.size(), [&](size_t index) { return is_first[index] != 0; },
      [&](size_t index) { return items[index]; });
}

}  // namespace perfmill
