#pragma once

#include <array>

#include "core/base/count_while.h"
#include "core/machine/address_space.h"

namespace perfmill {

// One worker's way to search map versions. One that it searches often becomes a flat list.
class MapFinder {
 public:
  // The map lasts until the next call.
  const Map* find(const MapVersion& version, Address address, MapVersion::Reach reach) {
    Flat& flat = flats_[version.serial() * 0x9e3779b1U >> (32 - index_bits)];
    if (flat.serial != version.serial() || flat.starts.empty()) return search(version, address, reach, flat);
    const size_t begun = count_while<Address>(flat.starts, [&](Address start) { return start <= address; });
    if (begun > 0 && address < flat.maps[begun - 1].end) return &flat.maps[begun - 1];
    return reach == MapVersion::Reach::since_exec ? nullptr : version.find(address, reach);
  }

 private:
  static constexpr int index_bits = 5;

  struct Flat {
    uint32_t serial = 0;
    uint32_t searches = 0;
    std::vector<Address> starts;
    std::vector<Map> maps;
  };

  static const Map* search(const MapVersion& version, Address address, MapVersion::Reach reach, Flat& flat);

  std::array<Flat, size_t{1} << index_bits> flats_;
};

}  // namespace perfmill
