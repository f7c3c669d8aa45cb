#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace perfmill {

// One worker's cache from a 64-bit key within a non-zero scope to a value. A clash evicts.
template <class Value, int IndexBits>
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

  Slot& slot(uint32_t scope, uint64_t key) {
    return slots_[(key + (uint64_t{scope} << 36)) * 0x9e3779b97f4a7c15 >> (64 - IndexBits)];
  }

  template <class Compute>
  Value get(uint32_t scope, uint64_t key, const Compute& compute) {
    Slot& found = slot(scope, key);
    if (!found.holds(scope, key)) [[unlikely]]
      found = {key, scope, compute()};
    return found.value;
  }

 private:
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << IndexBits);
};

}  // namespace perfmill
