#pragma once

#include <bit>

#include "core/base/error.h"
#include "core/base/hash_index.h"
#include "core/base/parallel.h"

namespace perfmill {

// Finds the equal ones among `count` items, with no lock and no serial pass: the hash space is cut
// into ranges that fit a core's cache, and each range is one task.
//
// Calls visit(first, item) for every item, where `first` is the lowest index equal to it. All calls
// for one `first` come from one task, in order. `prefetch(item)` announces an item that will soon
// be compared.
template <class Hash, class Equal, class Visit, class Prefetch = NoPrefetch>
void group_equal(size_t count, const Hash& hash_of, const Equal& equal, const Visit& visit,
                 const Prefetch& prefetch = {}) {
  struct Item {
    uint32_t hash;
    uint32_t index;
  };
  constexpr size_t items_per_range = 8192;
  constexpr size_t lookahead = 12;
  if (count > UINT32_MAX) fail("more than {} distinct rows", UINT32_MAX);

  const Buffer<uint64_t> hashes = tabulate<uint64_t>(count, hash_of);
  const size_t range_count =
      std::min<size_t>(std::max(count / items_per_range, std::min<size_t>(count / 2048, 15)) + 1, 1024);
  Buckets<Item> ranges = deal<Item>(
      count, range_count, [&](size_t index) { return (hashes[index] >> 32) * range_count >> 32; },
      [&](size_t index) { return Item{static_cast<uint32_t>(hashes[index]), static_cast<uint32_t>(index)}; });

  for_each_index(range_count, 1, [&](size_t range) {
    const std::span<const Item> items = ranges[range];
    // Hashes alone say which items will need a comparison, so only those are fetched.
    HashIndex<uint32_t> index(std::min(items.size(), 4 * items_per_range));
    std::vector<uint32_t> candidates(items.size());
    for (size_t place = 0; place < items.size(); ++place)
      candidates[place] = index.find_or_add(
          items[place].hash, [](uint32_t) { return true; }, [&] { return items[place].index; });

    HashIndex<uint32_t> clashes;
    for (size_t place = 0; place < items.size(); ++place) {
      if (const size_t ahead = place + lookahead;
          ahead < items.size() && candidates[ahead] != items[ahead].index) {
        prefetch(candidates[ahead]);
        prefetch(items[ahead].index);
      }
      const Item item = items[place];
      uint32_t first = candidates[place];
      if (first != item.index && !equal(first, item.index))
        first = clashes.find_or_add(
            item.hash, [&](uint32_t other) { return equal(other, item.index); }, [&] { return item.index; });
      visit(first, item.index);
    }
  });
}

// For each item, the lowest index that is equal to it.
template <class Hash, class Equal, class Prefetch = NoPrefetch>
Buffer<uint32_t> classify(size_t count, const Hash& hash_of, const Equal& equal,
                          const Prefetch& prefetch = {}) {
  Buffer<uint32_t> classes(count);
  // Filled in order, so that only the repeats are written at random.
  const auto hash_and_fill = [&](size_t item) {
    classes[item] = static_cast<uint32_t>(item);
    return hash_of(item);
  };
  const auto visit = [&](uint32_t first, uint32_t item) {
    if (first != item) classes[item] = first;
  };
  group_equal(count, hash_and_fill, equal, visit, prefetch);
  return classes;
}

}  // namespace perfmill
