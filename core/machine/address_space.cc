#include "core/machine/address_space.h"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

namespace perfmill {
namespace {

// Shorter spans are quicker to walk than to index.
constexpr uint32_t shortest_indexed_span = 32;

}  // namespace

MapVersion::MapVersion(std::shared_ptr<const MapVersion> previous, const Map* map, Moment since,
                       uint32_t serial)
    : map_(map ? *map : Map{}),
      exec_count_((previous ? previous->exec_count_ : 0) + (map ? 0 : 1)),
      depth_(map ? 1 + (previous ? previous->depth_ : 0) : 0),
      serial_(serial),
      previous_(std::move(previous)),
      before_span_(previous_.get()),
      since_(since) {
  const auto is_in_span = [&](const MapVersion& other) {
    if (map) return other.depth_ > depth_ - span();
    return other.depth_ > 0 || other.exec_count_ > exec_count_ - (exec_count_ & -exec_count_);
  };
  while (before_span_ && is_in_span(*before_span_)) before_span_ = before_span_->before_span_;
}

MapVersion::~MapVersion() {
  delete index_.load();
  // In a loop, since half a million nested destructors would overflow the stack.
  while (previous_.use_count() == 1) {
    const std::shared_ptr<const MapVersion> doomed = std::move(previous_);
    previous_ = doomed->previous_;
  }
}

const Map* MapVersion::find(Address address, Reach reach, Extent& extent) const {
  for (const MapVersion* version = this; version;) {
    const Map* map = nullptr;
    if (version->depth_ == 0) {
      if (std::exchange(reach, Reach::since_exec) == Reach::since_exec) break;
      version = version->previous_.get();
    } else if (version->span() < shortest_indexed_span) {
      extent.cut_at(version->map_.start, address);
      extent.cut_at(version->map_.end, address);
      if (version->map_.contains(address)) map = &version->map_;
      version = version->previous_.get();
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
    version = far && far->since_ > moment ? far : version->previous_.get();
  }
  if (version) validity.start_by(version->since_);
  return version;
}

const Map* MapVersion::find_in_span(Address address, Extent& extent) const {
  const Index* index = index_.load(std::memory_order_acquire);
  if (!index) {
    // Two threads may both build it; neither waits, and the loser's copy is dropped.
    auto built = std::make_unique<const Index>(make_index(span()));
    if (index_.compare_exchange_strong(index, built.get(), std::memory_order_acq_rel))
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
  for (const MapVersion* version = this; versions.size() < count; version = version->previous_.get())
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

}  // namespace perfmill
