#pragma once

#include <algorithm>
#include <cstring>

#include "core/base/ids.h"

namespace perfmill {

// How many items of `ItemSize` bytes two arrays share at their ends.
template <size_t ItemSize>
size_t common_suffix(Bytes left, Bytes right) {
  constexpr size_t stride = 16;
  const size_t limit = std::min(left.size(), right.size());
  size_t shared = 0;
  const auto agree = [&](size_t more) {
    return shared + more <= limit &&
           std::memcmp(&left[left.size() - shared - more], &right[right.size() - shared - more], more) == 0;
  };
  while (agree(stride)) shared += stride;
  while (agree(ItemSize)) shared += ItemSize;
  return shared / ItemSize;
}

}  // namespace perfmill
