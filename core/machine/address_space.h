// A process's mappings, as they were at any moment.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/ids.h"

namespace perfmill {

class Dso;

struct Map {
  static constexpr uint8_t shared = 8;  // in `protection`, above the PROT_ bits

  Address start{};
  Address end{};
  FileOffset offset{};
  Dso* dso = nullptr;  // null for a range that was unregistered
  uint8_t protection = 0;
  bool only_where_named = false;  // a guess, which counts only where the binary has a symbol

  bool contains(Address address) const { return start <= address && address < end; }
  FileOffset offset_of(Address address) const { return FileOffset{raw(address) - raw(start) + raw(offset)}; }
};

// The addresses around one for which a search gives the same answer.
struct Extent {
  Address first{};
  Address last{UINT64_MAX};

  bool contains(Address address) const { return raw(address) - raw(first) <= raw(last) - raw(first); }
  // Keeps the side of `border` that `address` is on. The border itself belongs to the upper one.
  void cut_at(Address border, Address address) {
    if (border <= address) {
      first = std::max(first, border);
    } else {
      last = std::min(last, Address{raw(border) - 1});
    }
  }
};

// An immutable set of mappings: one map on top of the version before. The newest map around an
// address hides the older ones, so nothing is ever split or copied, and a fork shares the chain.
//
// As in a Fenwick tree, the version at depth d also stands for the lowest-set-bit-of-d maps that
// end with its own. It indexes them on first use, so a search visits a logarithmic number.
// Where some of them are inherited, every sibling would index them again. So that waits until searches
// have paid for it, and until then they go on to the smaller spans, which the siblings share.
// The version that an exec starts stands in the same way for some of the programs before it.
class MapVersion {
 public:
  // Without a map, the empty version that an exec starts. `since_fork` counts this version too.
  MapVersion(const MapVersion* previous, const Map* map, Moment since, uint32_t serial, uint32_t since_fork);

  enum class Reach : uint8_t { since_exec, into_previous_program };
  // Narrows `extent` to where the answer holds.
  const Map* find(Address address, Reach reach, Extent& extent) const;

  // The version that was current at `moment`, if there was one yet.
  const MapVersion* as_of(Moment moment, Validity& validity) const;

  // Unique in a run and never zero, for caches to key on.
  uint32_t serial() const { return serial_; }

  // The parts of the maps since the last exec that no later map hides, by address.
  std::vector<Map> visible_maps() const;

 private:
  friend class AddressSpace;

  struct Piece {
    Address start;
    Address end;
    const Map* map;
  };
  using Index = std::vector<Piece>;

  uint32_t span() const { return depth_ & -depth_; }
  bool is_worth_an_index() const;
  Index make_index(uint32_t count) const;
  const Map* find_in_span(Address address, Extent& extent) const;

  [[no_unique_address]] Map map_;               // its padding has room for the next two
  mutable uint16_t searches_before_index_ = 0;  // used atomically
  uint32_t exec_count_;
  uint32_t depth_;  // maps since the last exec
  uint32_t serial_;
  const MapVersion* previous_;
  const MapVersion* before_span_ = nullptr;
  Moment since_;
  mutable const Index* index_ = nullptr;  // set atomically, and freed with its block
};

// One thread at a time appends, in replay order, while any number read.
class AddressSpace {
 public:
  AddressSpace() = default;
  // A forked process starts from its parent's current version.
  explicit AddressSpace(const AddressSpace* parent) : block_(parent->block_), newest_(parent->newest()) {}

  void add(const Map& map, Moment since, uint32_t serial) { push(&map, since, serial); }
  void exec(Moment since, uint32_t serial) { push(nullptr, since, serial); }

  const MapVersion* newest() const { return newest_.load(std::memory_order_acquire); }
  const MapVersion* as_of(Moment moment, Validity& validity) const {
    const MapVersion* version = newest();
    return version ? version->as_of(moment, validity) : nullptr;
  }
  void prefetch_versions() const;

 private:
  friend class PendingMaps;

  struct Block;

  void make_room(size_t count);
  void push(const Map* map, Moment since, uint32_t serial);

  std::shared_ptr<Block> block_;  // the newest, which holds on to the others
  bool has_own_block_ = false;
  uint32_t own_versions_ = 0;
  std::atomic<const MapVersion*> newest_{nullptr};
  std::optional<uint32_t> pending_queue_;  // where PendingMaps has its changes, if it has any
};

}  // namespace perfmill
