#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace perfmill {

// One worker's cache from a 64-bit key within a non-zero scope to a value. A clash evicts.
template <class Value, int IndexBits>
class DirectCache {
 public:
  template <class Compute>
  Value get(uint32_t scope, uint64_t key, const Compute& compute) {
    Slot& slot = slots_[index(scope, key)];
    if (slot.key != key || slot.scope != scope) [[unlikely]]
      slot = {key, scope, compute()};
    return slot.value;
  }

  void prefetch(uint32_t scope, uint64_t key) const { __builtin_prefetch(&slots_[index(scope, key)]); }

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t scope = 0;
    Value value{};
  };

  static size_t index(uint32_t scope, uint64_t key) {
    return (key + (uint64_t{scope} << 36)) * 0x9e3779b97f4a7c15 >> (64 - IndexBits);
  }

  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << IndexBits);
};

}  // namespace perfmill
