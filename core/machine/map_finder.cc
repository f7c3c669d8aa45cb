#include "core/machine/map_finder.h"

namespace perfmill {

const Map* MapFinder::search(const MapVersion& version, Address address, MapVersion::Reach reach,
                             Flat& flat) {
  constexpr uint32_t most_maps = 2048;
  if (flat.serial != version.serial()) {
    flat.serial = version.serial();
    flat.searches = 0;
    flat.starts.clear();
  }
  // By then the searches have cost more than the list will.
  if (version.depth() <= most_maps && ++flat.searches == 64 + 4 * version.depth()) {
    flat.maps = version.visible_maps();
    for (const Map& map : flat.maps) flat.starts.push_back(map.start);
  }
  return version.find(address, reach);
}

}  // namespace perfmill
