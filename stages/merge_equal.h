#pragma once

#include <array>

#include "core/base/group_equal.h"

namespace perfmill {

template <class Item>
void prefetch_item(const Item& item) {
  const auto* start = static_cast<const void*>(&item);
  if constexpr (std::is_pointer_v<Item>) start = item;
  prefetch_line(start);
  prefetch_line(static_cast<const char*>(start) + 48);
}

// Moves into the first part what the others share with it. That reads each item once and in order,
// which beats partitioning them while most are shared. It stops as soon as they are not.
template <class Item, class Hash, class Equal, class Add>
void fold_into_first(std::span<Buffer<Item>> parts, const Hash& hash, const Equal& equal, const Add& add) {
  constexpr size_t batch = 32;
  constexpr size_t trial_size = 256;
  Buffer<Item>& sums = parts.front();
  HashIndex<uint32_t> index(sums.size());
  std::array<uint64_t, batch> hashes{};
  const auto hash_batch = [&](const Buffer<Item>& items, size_t begin) {
    const size_t size = std::min(batch, items.size() - begin);
    for (size_t place = begin; place < begin + size; ++place) {
      if (place + batch < items.size()) prefetch_item(items[place + batch]);
      index.prefetch(hashes[place - begin] = hash(items[place]));
    }
    return size;
  };
  for (size_t begin = 0; begin < sums.size(); begin += batch)
    for (size_t place = 0, size = hash_batch(sums, begin); place < size; ++place)
      index.find_or_add(
          hashes[place], [](uint32_t) { return false; },
          [&] { return static_cast<uint32_t>(begin + place); });

  size_t misses = 0;
  size_t seen = 0;
  for (Buffer<Item>& part : parts.subspan(1)) {
    size_t kept = 0;
    size_t begin = 0;
    while (begin < part.size() && 4 * misses <= seen + trial_size) {
      const size_t size = hash_batch(part, begin);
      for (size_t place = 0; place < size && !sums.empty(); ++place)
        prefetch_item(sums[index.likely_match(hashes[place], 0U)]);
      for (size_t place = 0; place < size; ++place) {
        const Item& item = part[begin + place];
        if (const uint32_t* sum =
                index.find(hashes[place], [&](uint32_t other) { return equal(sums[other], item); })) {
          add(sums[*sum], item);
        } else {
          part[kept++] = item;
          ++misses;
        }
      }
      begin += size;
      seen += size;
    }
    part.erase(part.begin() + static_cast<ptrdiff_t>(kept), part.begin() + static_cast<ptrdiff_t>(begin));
  }
}

// Joins the parts, adds each item to the first that equals it, and returns those firsts.
// An item may be a pointer to what is hashed and added.
template <class Item, class Hash, class Equal, class Add>
Buffer<Item> merge_equal(std::vector<Buffer<Item>> parts, const Hash& hash, const Equal& equal,
                         const Add& add) {
  constexpr size_t fewest_parts_to_fold = 4;
  // Unless every worker gets a fold, the wait for one costs more than it saves.
  const size_t folds = parts.size() >= fewest_parts_to_fold * worker_count() ? worker_count() : 0;
  for_each_index(folds, 1, [&](size_t fold) {
    const size_t begin = fold * parts.size() / folds;
    fold_into_first(std::span(parts).subspan(begin, (fold + 1) * parts.size() / folds - begin), hash, equal,
                    add);
  });

  Buffer<Item> items = joined(std::move(parts));
  const auto prefetch = [&](size_t index) { prefetch_item(items[index]); };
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
