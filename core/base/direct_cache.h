#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace perfmill {

// One worker's cache from a 64-bit key within a non-zero scope to a value. A clash evicts. It starts
// small and grows with its misses, so that a worker with little to do costs little memory.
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

    Slot& slot(uint32_t scope, uint64_t key) const {
      return slots[(key + (uint64_t{scope} << 36)) * 0x9e3779b97f4a7c15 >> shift];
    }
  };

  Table table() { return {slots_.data(), shift_}; }
  Slot& slot(uint32_t scope, uint64_t key) { return table().slot(scope, key); }

  void put(uint32_t scope, uint64_t key, Value value) {
    if (++puts_ == puts_before_growing() && shift_ > 64 - MostIndexBits) [[unlikely]]
      grow();
    slot(scope, key) = {key, scope, value};
  }

  template <class Compute>
  Value get(uint32_t scope, uint64_t key, const Compute& compute) {
    if (const Slot& found = slot(scope, key); found.holds(scope, key)) [[likely]]
      return found.value;
    const Value value = compute();
    put(scope, key, value);
    return value;
  }

 private:
  static constexpr int first_index_bits = 9;
  static constexpr int growth_bits = 3;
  static_assert((MostIndexBits - first_index_bits) % growth_bits == 0);

  // The larger it is, the surer it must be that growing will help.
  size_t puts_before_growing() const { return 1024 + slots_.size() * slots_.size() / 4096; }

  [[gnu::noinline]] void grow() {
    slots_ = std::vector<Slot>(slots_.size() << growth_bits);
    shift_ -= growth_bits;
    puts_ = 0;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << first_index_bits);
  uint64_t shift_ = 64 - first_index_bits;
  size_t puts_ = 0;
};

}  // namespace perfmill
