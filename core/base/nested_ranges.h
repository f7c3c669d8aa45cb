#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/base/count_while.h"
#include "core/base/parallel.h"

namespace perfmill {

// Half-open ranges that may nest, for finding the innermost one around a point. A table of
// buckets leads to the range in two cache misses, where a binary search would take a dozen.
template <class Value>
class NestedRanges {
 public:
  struct Range {
    uint64_t start;
    uint64_t end;
    Value value;
    uint32_t outer = UINT32_MAX;  // the nearest earlier range that ends later
  };

  NestedRanges() = default;

  // In order of start; among equal starts, outer ones first.
  explicit NestedRanges(Buffer<Range> ranges) : ranges_(std::move(ranges)) {
    if (ranges_.empty()) return;
    // A few far-off ranges, such as a kernel's per-CPU symbols, must not widen the buckets.
    const size_t outliers = ranges_.size() / 64;
    base_ = ranges_[outliers].start;
    const uint64_t spread = ranges_[ranges_.size() - 1 - outliers].start - base_;
    shift_ = std::min<int>(std::bit_width(spread / ranges_.size()), 63);
    firsts_.resize((spread >> shift_) + 2);
    size_t filled = 0;
    for (uint32_t index = 0; index < ranges_.size(); ++index) {
      uint32_t outer = close_until(ranges_[index].start, index - 1);
      while (outer != UINT32_MAX && ranges_[outer].end <= ranges_[index].end) outer = ranges_[outer].outer;
      ranges_[index].outer = outer;
      for (const size_t bucket = bucket_of(ranges_[index].start); filled <= bucket;)
        firsts_[filled++] = index;
    }
    std::fill(firsts_.begin() + static_cast<ptrdiff_t>(filled), firsts_.end(), ranges_.size());
    close_until(UINT64_MAX, static_cast<uint32_t>(ranges_.size() - 1));
  }

  const Range* find(uint64_t point) const {
    if (ranges_.empty()) return nullptr;
    const size_t bucket = bucket_of(point);
    const std::span<const Range> nearby(ranges_.data() + firsts_[bucket],
                                        ranges_.data() + firsts_[bucket + 1]);
    const auto index = static_cast<uint32_t>(
        firsts_[bucket] + count_while(nearby, [&](const Range& range) { return range.start <= point; }) - 1);
    if (index == UINT32_MAX) return nullptr;
    const Range* range = &ranges_[index];
    if (range->end <= point && range->outer != UINT32_MAX)
      range =
          &ranges_[std::prev(std::ranges::upper_bound(resumptions_, point, {}, &Resumption::start))->range];
    return point < range->end ? range : nullptr;
  }

  // The two steps of a find(), for a caller that has many to make.
  void prefetch_bucket(uint64_t point) const {
    if (!ranges_.empty()) prefetch_line(&firsts_[bucket_of(point)]);
  }
  void prefetch_range(uint64_t point) const {
    if (ranges_.empty()) return;
    const size_t before = std::max(firsts_[bucket_of(point)], 1U) - 1;
    const size_t last = std::max(firsts_[bucket_of(point) + 1], 1U) - 1;
    for (size_t quarter = 0; quarter <= 4; ++quarter)
      prefetch_line(&ranges_[before + (last - before) * quarter / 4]);
  }

 private:
  // Where an outer range goes on after an inner one. Following `outer` instead could take any number of
  // steps.
  struct Resumption {
    uint64_t start;
    uint32_t range;
  };

  // Returns the innermost range from `open` outwards that is still open at `point`.
  [[gnu::always_inline]] uint32_t close_until(uint64_t point, uint32_t open) {
    for (; open != UINT32_MAX && ranges_[open].end <= point; open = ranges_[open].outer)
      if (ranges_[open].outer != UINT32_MAX) resumptions_.push_back({ranges_[open].end, ranges_[open].outer});
    return open;
  }

  size_t bucket_of(uint64_t point) const {
    return point < base_ ? 0 : std::min<uint64_t>((point - base_) >> shift_, firsts_.size() - 2);
  }

  Buffer<Range> ranges_;
  Buffer<uint32_t> firsts_;  // by bucket: the first range that starts in it or later
  std::vector<Resumption> resumptions_;
  uint64_t base_ = 0;
  int shift_ = 0;
};

}  // namespace perfmill
