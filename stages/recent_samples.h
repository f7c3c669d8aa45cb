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
    uint32_t scope;   // not zero
    uint32_t branch;  // which of its sample's, if it is one; never compared
  };

  // A repeat saves more where it has a stack.
  explicit RecentSamples(bool with_stacks) : worth_of_repeat_(with_stacks ? 2 : 1) {}

  // It rests for more and more batches while its misses cost more than its repeats save.
  bool is_on() const { return batches_to_rest_ == 0; }

  // A sample that may be a repeat.
  struct Candidate {
    Key key;
    uint64_t period;
    Moment moment;
    Row* row;
  };

  // True if it is time to count_repeats(). They are counted together, so that their cache misses overlap.
  bool propose(const Key& key, uint64_t period, Moment moment) {
    prefetch_line(&known_.slot(key.scope, key.digest.low));
    candidates_[candidate_count_++] = {key, period, moment};
    return candidate_count_ == candidates_.size();
  }

  // Returns the candidates that are new, which last until the next propose().
  std::span<const Candidate> count_repeats() {
    const std::span<Candidate> all = std::span(candidates_).first(std::exchange(candidate_count_, 0));
    for (Candidate& each : all) prefetch_line(each.row = find(each.key));
    size_t new_count = 0;
    for (const Candidate& each : all) {
      if (each.row) {
        each.row->absorb({each.period, 1, each.moment});
      } else {
        all[new_count++] = each;
      }
    }
    lead_ += worth_of_repeat_ * static_cast<int>(all.size() - new_count) -
             cost_of_miss * static_cast<int>(new_count);
    return all.first(new_count);
  }

  // A new sample's row will be at `place` among those of the next flush.
  void expect(const Key& key, size_t place) { expected_.emplace_back(key, place); }
  void learn(std::span<Row* const> flushed) {
    for (const auto& [key, place] : expected_)
      known_.put(key.scope, key.digest.low, {flushed[place], key.digest.high >> 1, 0});
    expected_.clear();
  }

  void end_batch() {
    constexpr size_t longest_rest = 31;
    if (batches_to_rest_ > 0) {
      --batches_to_rest_;
    } else {
      batches_to_rest_ = last_rest_ =
          std::exchange(lead_, 0) >= 0 ? 0 : std::min(4 * last_rest_ + 1, longest_rest);
    }
  }

  RowStore take_rows() && { return std::move(repeats_).take_rows(); }

 private:
  struct Known {
    Row* row = nullptr;  // until it repeats, a shard's row, of which only the key may be read
    uint64_t high : 63 = 0;
    uint64_t has_repeated : 1 = 0;
  };

  static constexpr int cost_of_miss = 3;
  // The row to count a repeat in, or null.
  Row* find(const Key& key) {
    auto& slot = known_.slot(key.scope, key.digest.low);
    Known& known = slot.value;
    if (!slot.holds(key.scope, key.digest.low) || known.high != key.digest.high >> 1) return nullptr;
    if (known.has_repeated == 0) known = {repeats_.row_with_key_of(*known.row), known.high, 1};
    return known.row;
  }

  const int worth_of_repeat_;
  DirectCache<Known, 15> known_;
  Hist repeats_;
  std::array<Candidate, 32> candidates_{};
  size_t candidate_count_ = 0;
  std::vector<std::pair<Key, size_t>> expected_;
  int64_t lead_ = 0;  // in this batch
  size_t last_rest_ = 0;
  size_t batches_to_rest_ = 0;
};

}  // namespace perfmill
