#pragma once

#include <cstddef>
#include <span>

namespace perfmill {

// std::partition_point as a count, and without a branch, for searches that cannot be predicted.
template <class Item, class Holds>
size_t count_while(std::span<const Item> items, const Holds& holds) {
  if (items.empty()) return 0;
  size_t last = 0;
  for (size_t count = items.size(); count > 1; count -= count / 2)
    last += holds(items[last + count / 2]) ? count / 2 : 0;
  return last + (holds(items[last]) ? 1 : 0);
}

}  // namespace perfmill
