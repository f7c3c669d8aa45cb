#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace perfmill {

// Half-open ranges that may nest, for finding the innermost one around a point.
class NestedRanges {
 public:
  void reserve(size_t count) {
    starts_.reserve(count);
    rest_.reserve(count);
  }

  // In order of start; among equal starts, outer ones first.
  void add(uint64_t start, uint64_t end, uint32_t value) {
    auto outer = static_cast<uint32_t>(rest_.size() - 1);
    while (outer != nothing && rest_[outer].end <= end) outer = rest_[outer].outer;
    starts_.push_back(start);
    rest_.push_back({end, outer, value});
  }

  std::optional<uint32_t> find(uint64_t point) const {
    if (starts_.empty() || point < starts_.front()) return std::nullopt;
    // Without branches, since the comparisons cannot be predicted.
    const uint64_t* last_start = starts_.data();
    for (size_t count = starts_.size(); count > 1; count -= count / 2)
      last_start += last_start[count / 2] <= point ? count / 2 : 0;
    auto index = static_cast<uint32_t>(last_start - starts_.data());
    while (index != nothing && rest_[index].end <= point) index = rest_[index].outer;
    return index == nothing ? std::nullopt : std::optional(rest_[index].value);
  }

 private:
  static constexpr uint32_t nothing = UINT32_MAX;

  struct Rest {
    uint64_t end;
    uint32_t outer;  // the nearest earlier range that ends later
    uint32_t value;
  };

  std::vector<uint64_t> starts_;
  std::vector<Rest> rest_;
};

}  // namespace perfmill
