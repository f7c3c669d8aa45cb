#include "stages/placements.h"

#include <sys/mman.h>

#include "core/symbols/dso.h"

namespace perfmill {

[[gnu::noinline]] const Placement& Placements::search(AddressScope scope, Address address) {
  constexpr int mode_bits = 3;
  static_assert(uint64_t{Dso::serial_limit} << 1 << mode_bits <= 1U << 31, "a tag leaves the top bit free");
  Placement found{.tag = raw(scope.mode()) + 1U};
  if (const Map* map = scope.maps() ? scope.maps()->find(address, scope.reach(), found.extent) : nullptr) {
    found.shift = raw(map->offset_of(Address{}));
    found.dso = map->dso;
    found.tag |= (map->dso->serial() << 1 | (map->only_where_named ? 1U : 0U)) << mode_bits;
    found.only_where_named = map->only_where_named;
    found.is_data = (map->protection & PROT_EXEC) == 0;
  }
  const uint64_t granule = raw(address) >> granule_bits;
  auto& slot = known_.slot(scope.tag(), granule);
  // Two binaries that share a granule take turns, and more room would not help them.
  if (slot.holds(scope.tag(), granule)) return slot.value = found;
  return known_.put(scope.tag(), granule, found);
}

}  // namespace perfmill
