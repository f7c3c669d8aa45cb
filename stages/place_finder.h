#pragma once

#include "core/unwind/unwinder.h"
#include "stages/context.h"
#include "stages/placements.h"

namespace perfmill {

// An address, and what is known of it so far.
struct Place {
  AddressScope scope;
  Address address;
  Dso* dso = nullptr;
  FileOffset offset{};
  CacheKey key{};
  bool only_where_named = false;
  const SymbolTable* symbols = nullptr;
  FileOffset listed_offset{};  // in those
  const SymbolTable::Range* symbol = nullptr;
};

// Says what is at an address, for one worker. FrameResolver keeps the answers.
class PlaceFinder {
 public:
  explicit PlaceFinder(StageContext& context) : context_(context) {}

  CacheKey key_of(const AddressScope& scope, Address address) {
    return placements_.find(scope, address).key_of(address);
  }

  CacheKey coarse_key_of(const AddressScope& scope, Address address) {
    return placements_.find(scope, address).coarse_key_of(address);
  }
  bool is_mapped(const AddressScope& scope, Address address) {
    const Placement& placement = placements_.find(scope, address);
    return placement.only_where_named ? place_of(scope, address, {}).dso != nullptr
                                      : placement.dso != nullptr;
  }

  bool is_data(const AddressScope& scope, Address address) {
    return placements_.find(scope, address).is_data;
  }

  Place place_of(const AddressScope& scope, Address address, FrameDetail detail) {
    Place place{scope, address};
    find_map(place);
    find_binary(place, detail);
    find_symbol(place);
    return place;
  }

  // Its three steps, for a batch. The second loads its binary's symbols if `detail` needs them.
  void find_map(Place& place) {
    const Placement& placement = placements_.find(place.scope, place.address);
    place.dso = placement.dso;
    place.offset = placement.offset_of(place.address);
    place.key = placement.key_of(place.address);
    place.only_where_named = placement.only_where_named;
  }
  static void find_binary(Place& place, FrameDetail detail) {
    // Only the kernel has such a map, and its offsets are its addresses, as they are where nothing is mapped.
    if (place.only_where_named && !place.dso->symbols().range_at(place.dso->listed_offset(place.offset)))
      place.dso = nullptr;
    place.symbols = place.dso && detail.has(FrameDetail::symbols) ? &place.dso->symbols() : nullptr;
    if (place.symbols) place.listed_offset = place.dso->listed_offset(place.offset);
  }
  static void find_symbol(Place& place) {
    place.symbol = place.symbols ? place.symbols->range_at(place.listed_offset) : nullptr;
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
  Placements placements_;
  absl::flat_hash_map<const char*, StringId> function_names_;
};

}  // namespace perfmill
