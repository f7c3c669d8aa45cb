#pragma once

#include "core/machine/map_finder.h"
#include "core/unwind/unwinder.h"
#include "stages/address_scope.h"
#include "stages/context.h"

namespace perfmill {

// An address, and what is known of it so far.
struct Place {
  AddressScope scope;
  Address address;
  Dso* dso = nullptr;
  FileOffset offset{};
  const SymbolTable* symbols = nullptr;
  const SymbolTable::Range* symbol = nullptr;
};

// Says what is at an address, for one worker. FrameResolver keeps the answers.
class PlaceFinder {
 public:
  explicit PlaceFinder(StageContext& context) : context_(context) {}

  // The map lasts until the next call.
  const Map* find_map(const AddressScope& scope, Address address) {
    const Map* map = scope.maps() ? maps_.find(*scope.maps(), address, scope.reach()) : nullptr;
    return map && map->only_where_named && !map->dso->symbols().range_at(map->offset_of(address)) ? nullptr
                                                                                                  : map;
  }

  // The two steps that fill in a place. The first loads its binary's symbols if `detail` needs them.
  void find_binary(Place& place, FrameDetail detail) {
    const Map* map = find_map(place.scope, place.address);
    place.offset = map ? map->offset_of(place.address) : FileOffset{raw(place.address)};
    place.dso = map ? map->dso : nullptr;
    if (map && detail.has(FrameDetail::symbols)) place.symbols = &map->dso->symbols();
  }
  static void find_symbol(Place& place) {
    if (place.symbols) place.symbol = place.symbols->range_at(place.offset);
  }

  Frame describe(const Place& place, FrameDetail detail) const {
    Frame frame{.offset = place.offset, .address = place.address, .mode = place.scope.mode()};
    if (place.dso)
      frame.dso = context_.plan.names_symbols() ? place.dso->id() : place.dso->id_without_symbols();
    if (place.symbol && detail.has(FrameDetail::symbols)) add_symbol(place, frame);
    if (detail.has(FrameDetail::lines)) add_line(place, frame);
    return detail.applied_to(frame);
  }

  // The frames that were inlined into `outer`, which describes `place`, and then that. Innermost first.
  std::vector<Frame> with_inlines(const Place& place, Frame outer, FrameDetail detail);
  CodeInfo code_at(const AddressScope& scope, Address address);

 private:
  void add_symbol(const Place& place, Frame& frame) const;
  void add_line(const Place& place, Frame& frame) const;
  StringId function_name(std::string_view mangled);

  StageContext& context_;
  MapFinder maps_;
  absl::flat_hash_map<const char*, StringId> function_names_;
};

}  // namespace perfmill
