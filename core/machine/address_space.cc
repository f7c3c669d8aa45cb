#include "core/machine/address_space.h"

#include <algorithm>
#include <queue>
#include <span>
#include <tuple>
#include <utility>

#include "core/base/prefetch.h"

namespace perfmill {
namespace {

// Shorter spans are quicker to walk than to index.
constexpr uint32_t shortest_indexed_span = 32;

}  // namespace

MapVersion::MapVersion(const MapVersion* previous, const Map* map, Moment since, uint32_t serial,
                       uint32_t since_fork)
    : map_(map ? *map : Map{}),
      exec_count_((previous ? previous->exec_count_ : 0) + (map ? 0 : 1)),
      depth_(map ? 1 + (previous ? previous->depth_ : 0) : 0),
      serial_(serial),
      previous_(previous),
      before_span_(previous_),
      since_(since) {
  const auto is_in_span = [&](const MapVersion& other) {
    if (map) return other.depth_ > depth_ - span();
    return other.depth_ > 0 || other.exec_count_ > exec_count_ - (exec_count_ & -exec_count_);
  };
  while (before_span_ && is_in_span(*before_span_)) before_span_ = before_span_->before_span_;
  if (span() > since_fork)
    searches_before_index_ = static_cast<uint16_t>(std::min<uint32_t>(span(), UINT16_MAX));
}

// Threads that race here lose a count, which changes no answer.
bool MapVersion::is_worth_an_index() const {
  if (span() < shortest_indexed_span) return false;
  const std::atomic_ref searches(searches_before_index_);
  const uint16_t left = searches.load(std::memory_order_relaxed);
  if (left > 0) searches.store(left - 1, std::memory_order_relaxed);
  return left == 0;
}

const Map* MapVersion::find(Address address, Reach reach, Extent& extent) const {
  for (const MapVersion* version = this; version;) {
    const Map* map = nullptr;
    if (version->depth_ == 0) {
      if (std::exchange(reach, Reach::since_exec) == Reach::since_exec) break;
      version = version->previous_;
    } else if (!version->is_worth_an_index()) {
      extent.cut_at(version->map_.start, address);
      extent.cut_at(version->map_.end, address);
      if (version->map_.contains(address)) map = &version->map_;
      version = version->previous_;
    } else {
      map = version->find_in_span(address, extent);
      version = version->before_span_;
    }
    if (map) return map->dso ? map : nullptr;
  }
  return nullptr;
}

const MapVersion* MapVersion::as_of(Moment moment, Validity& validity) const {
  const MapVersion* version = this;
  while (version && version->since_ > moment) {
    validity.end_by(version->since_);
    const MapVersion* far = version->before_span_;
    version = far && far->since_ > moment ? far : version->previous_;
  }
  if (version) validity.start_by(version->since_);
  return version;
}

const Map* MapVersion::find_in_span(Address address, Extent& extent) const {
  const std::atomic_ref shared(index_);
  const Index* index = shared.load(std::memory_order_acquire);
  if (!index) {
    // Two threads may both build it; neither waits, and the loser's copy is dropped.
    auto built = std::make_unique<const Index>(make_index(span()));
    if (shared.compare_exchange_strong(index, built.get(), std::memory_order_acq_rel))
      index = built.release();
  }
  const auto after = std::ranges::upper_bound(*index, address, {}, &Piece::start);
  if (after != index->end()) extent.cut_at(after->start, address);
  if (after == index->begin()) return nullptr;
  const Piece& piece = *std::prev(after);
  extent.cut_at(piece.start, address);
  extent.cut_at(piece.end, address);
  return address < piece.end ? piece.map : nullptr;
}

// Sweeps up through the addresses, keeping the maps that have begun in a heap, newest on top.
MapVersion::Index MapVersion::make_index(uint32_t count) const {
  std::vector<const MapVersion*> versions;
  for (const MapVersion* version = this; versions.size() < count; version = version->previous_)
    versions.push_back(version);
  std::ranges::sort(versions, {}, [](const MapVersion* version) { return version->map_.start; });

  Index index;
  std::priority_queue<std::pair<uint32_t, const Map*>> open;
  Address at{};
  for (auto next = versions.begin(); next != versions.end() || !open.empty();) {
    if (open.empty()) at = (*next)->map_.start;
    for (; next != versions.end() && (*next)->map_.start <= at; ++next)
      open.emplace((*next)->depth_, &(*next)->map_);
    const Map* newest = open.top().second;
    if (newest->end <= at) {
      open.pop();
      continue;
    }
    const Address end = next == versions.end() ? newest->end : std::min(newest->end, (*next)->map_.start);
    if (index.empty() || index.back().map != newest) index.push_back({at, end, newest});
    index.back().end = at = end;
  }
  return index;
}

std::vector<Map> MapVersion::visible_maps() const {
  std::vector<Map> maps;
  for (const auto& [start, end, map] : make_index(depth_)) {
    if (!map->dso) continue;
    Map& part = maps.emplace_back(*map);
    std::tie(part.start, part.end, part.offset) = std::tuple(start, end, map->offset_of(start));
  }
  return maps;
}

// Versions are made and freed together, since another core has mostly had them in between.
struct AddressSpace::Block {
  Block(std::shared_ptr<Block> before, size_t capacity) : previous(std::move(before)) {
    versions.reserve(capacity);
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    for (const MapVersion& version : std::span(versions).first(indexable)) delete version.index_;
    // In a loop, since a long chain of nested destructors would overflow the stack.
    while (previous.use_count() == 1) {
      const std::shared_ptr<Block> doomed = std::move(previous);
      previous = doomed->previous;
    }
  }

  std::shared_ptr<Block> previous;
  std::vector<MapVersion> versions;  // never beyond its first capacity, so that none moves
  size_t indexable = 0;              // no later version can have an index
};

// The newest few, which mostly lie one after another.
void AddressSpace::prefetch_versions() const {
  constexpr size_t lines = 8;
  if (const MapVersion* version = newest()) prefetch_lines_up_to(version + 1, lines);
}

void AddressSpace::make_room(size_t count) {
  constexpr size_t most_room_unasked = 256;
  const size_t filled = has_own_block_ ? block_->versions.size() : 0;
  if (has_own_block_ && filled + count <= block_->versions.capacity()) return;
  block_ =
      std::make_shared<Block>(std::move(block_), std::max(count, std::min(2 * filled, most_room_unasked)));
  has_own_block_ = true;
}

void AddressSpace::push(const Map* map, Moment since, uint32_t serial) {
  make_room(1);
  const MapVersion& version = block_->versions.emplace_back(newest(), map, since, serial, ++own_versions_);
  if (version.span() >= shortest_indexed_span) block_->indexable = block_->versions.size();
  newest_.store(&version, std::memory_order_release);
}

}  // namespace perfmill
