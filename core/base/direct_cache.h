#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace perfmill {

// One worker's cache from a 64-bit key within a non-zero scope to a value. A clash evicts.
//
// It starts small, and grows only while many of its misses are for keys that it has had before. Keys
// that never come back, such as junk frames, would only push it out of the CPU's cache.
template <class Value, int MostIndexBits>
class DirectCache {
 public:
  struct Slot {
    uint64_t key = 0;
    uint32_t scope = 0;
    Value value{};

    bool holds(uint32_t wanted_scope, uint64_t wanted_key) const {
      return key == wanted_key && scope == wanted_scope;
    }
  };

  // For a hot loop to keep in registers. It lasts until the next put().
  struct Table {
    Slot* slots;
    uint64_t shift;

    Slot& slot(uint32_t scope, uint64_t key) const { return slots[hash_of(scope, key) >> shift]; }
  };

  // Too large for a core's own caches.
  bool is_large() const { return slots_.size() * sizeof(Slot) >= size_t{1} << 19; }

  Table table() { return {slots_.data(), shift_}; }
  Slot& slot(uint32_t scope, uint64_t key) { return table().slot(scope, key); }

  const Value& put(uint32_t scope, uint64_t key, const Value& value) {
    const uint64_t hash = hash_of(scope, key);
    if ((hash >> 32) % one_watched_in == 0 && shift_ > 64 - MostIndexBits) [[unlikely]]
      watch_miss(hash);
    return (slot(scope, key) = {key, scope, value}).value;
  }

  template <class Compute>
  Value get(uint32_t scope, uint64_t key, const Compute& compute) {
    if (const Slot& found = slot(scope, key); found.holds(scope, key)) [[likely]]
      return found.value;
    return put(scope, key, compute());
  }

 private:
  static constexpr int first_index_bits = 9;
  static constexpr int growth_bits = 3;
  static_assert((MostIndexBits - first_index_bits) % growth_bits == 0);

  static constexpr int watched_bits = 4;
  static constexpr uint64_t one_watched_in = 1 << watched_bits;

  static uint64_t hash_of(uint32_t scope, uint64_t key) {
    return (key + (uint64_t{scope} << 36)) * 0x9e3779b97f4a7c15;
  }

  // Plays the next size with a sample of the keys.
  [[gnu::noinline]] void watch_miss(uint64_t hash) {
    constexpr size_t trial_size = 128;
    const auto mark = static_cast<uint32_t>(hash >> 16);
    watched_.resize(slots_.size() << growth_bits >> watched_bits);
    would_have_hit_ +=
        std::exchange(watched_[hash >> (shift_ - growth_bits + watched_bits)], mark) == mark ? 1 : 0;
    if (++misses_watched_ % trial_size != 0 || 3 * std::exchange(would_have_hit_, 0) < trial_size) return;
    shift_ -= growth_bits;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(slots_.size() << growth_bits)))
      if (old.scope != 0) slot(old.scope, old.key) = old;
    watched_.clear();
  }

  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << first_index_bits);
  uint64_t shift_ = 64 - first_index_bits;
  std::vector<uint32_t> watched_;
  size_t misses_watched_ = 0;
  size_t would_have_hit_ = 0;
};

}  // namespace perfmill
