#pragma once

#include "core/base/direct_cache.h"
#include "stages/address_scope.h"

namespace perfmill {

// What a worker's caches know an address by. The tag is never zero, and leaves the top bit free.
struct CacheKey {
  uint32_t tag;
  uint64_t word;

  // The address itself, in one version of one process's maps.
  static CacheKey of_address(const AddressScope& scope, Address address) {
    return {scope.tag(), raw(address)};
  }
};

// Which binary lies in a stretch of addresses, if any, and where.
struct Placement {
  Extent extent;
  uint64_t shift = 0;  // from an address to its offset
  Dso* dso = nullptr;
  uint32_t tag = 0;
  bool only_where_named = false;
  bool is_data = false;

  FileOffset offset_of(Address address) const { return FileOffset{raw(address) + shift}; }
  // The binary and offset, which are the same in every process, wherever each has loaded it.
  CacheKey key_of(Address address) const { return {tag, raw(offset_of(address))}; }
  // For a frame that keeps only its binary.
  CacheKey coarse_key_of(Address address) const {
    return dso && !only_where_named ? CacheKey{tag, 0} : key_of(address);
  }
};

// One worker's cache of searches in the maps, by megabyte, much as a TLB is.
class Placements {
 public:
  // It lasts until the next call.
  const Placement& find(const AddressScope& scope, Address address) {
    const auto& slot = known_.slot(scope.tag(), raw(address) >> granule_bits);
    if (slot.scope == scope.tag() && slot.value.extent.contains(address)) [[likely]]
      return slot.value;
    return search(scope, address);
  }

 private:
  static constexpr int granule_bits = 20;

  // By value, so that the caller's scope can stay in registers.
  const Placement& search(AddressScope scope, Address address);

  DirectCache<Placement, 15> known_;
};

}  // namespace perfmill
