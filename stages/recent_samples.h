#pragma once

#include "core/base/direct_cache.h"
#include "core/profile/hist.h"

namespace perfmill {

// One worker's cache from a sample as it was recorded to the row that it gave. A program that runs
// the same code for long gives the same addresses again and again, and those then need no lookups.
// Repeats are counted in rows of the cache's own, which are merged with the shards' at the end.
class RecentSamples {
 public:
  // Samples with equal keys give equal rows.
  struct Key {
    Digest digest;
    uint32_t scope;  // not zero
  };

  // A repeat saves more where it has a stack.
  explicit RecentSamples(bool with_stacks) : worth_of_repeat_(with_stacks ? 2 : 1) {}

  // It rests for more and more batches while its misses cost more than its repeats save.
  bool is_on() const { return batches_to_rest_ == 0; }

  // The row to count a repeat in, or null.
  Row* find(const Key& key) {
    auto& slot = known_.slot(key.scope, key.digest.low);
    if (!slot.holds(key.scope, key.digest.low) || slot.value.high != key.digest.high) [[unlikely]] {
      lead_ -= cost_of_miss;
      return nullptr;
    }
    lead_ += worth_of_repeat_;
    if (!std::exchange(slot.value.has_repeated, true))
      slot.value.row = repeats_.row_with_key_of(*slot.value.row);
    return slot.value.row;
  }

  // A new sample's row will be at `place` among those of the next flush.
  void expect(const Key& key, size_t place) { expected_.emplace_back(key, place); }
  void learn(std::span<Row* const> flushed) {
    for (const auto& [key, place] : expected_)
      known_.put(key.scope, key.digest.low, {key.digest.high, flushed[place]});
    expected_.clear();
  }

  void end_batch() {
    constexpr size_t longest_rest = 15;
    if (batches_to_rest_ > 0) {
      --batches_to_rest_;
    } else {
      batches_to_rest_ = last_rest_ =
          std::exchange(lead_, 0) >= 0 ? 0 : std::min(2 * last_rest_ + 1, longest_rest);
    }
  }

  RowStore take_rows() && { return std::move(repeats_).take_rows(); }

 private:
  struct Known {
    uint64_t high = 0;
    Row* row = nullptr;  // until it repeats, a shard's row, of which only the key may be read
    bool has_repeated = false;
  };

  static constexpr int cost_of_miss = 3;
  const int worth_of_repeat_;
  DirectCache<Known, 15> known_;
  Hist repeats_;
  std::vector<std::pair<Key, size_t>> expected_;
  int64_t lead_ = 0;  // in this batch
  size_t last_rest_ = 0;
  size_t batches_to_rest_ = 0;
};

}  // namespace perfmill
