#include "core/machine/pending_maps.h"

#include <tuple>
#include <utility>

namespace perfmill {

void PendingMaps::add(AddressSpace& space, const Map* map, const Moment& since, uint32_t serial) {
  const auto index = static_cast<uint32_t>(changes_.size());
  Change& change = changes_.emplace_back();
  // Field by field, since copying a whole one that was just built would stall.
  const auto fields = [](auto& each) {
    auto& [start, end, offset, dso, protection, only_where_named] = each;
    return std::tie(start, end, offset, dso, protection, only_where_named);
  };
  if (map) fields(change.map) = fields(*map);
  change.since = since;
  change.serial = serial;
  change.next = none;
  change.is_exec = map == nullptr;
  if (space.pending_queue_) {
    Queue& queue = queues_[*space.pending_queue_];
    changes_[std::exchange(queue.last, index)].next = index;
    ++queue.size;
  } else {
    space.pending_queue_ = static_cast<uint32_t>(queues_.size());
    queues_.push_back({&space, index, index, 1});
  }
  // A recording without rounds gives them all at once. In portions they stay in the cache.
  constexpr size_t most_pending = 8192;
  if (changes_.size() == most_pending) settle_all();
}

void PendingMaps::apply(Queue& queue) const {
  if (queue.first == none) return;
  queue.space->make_room(queue.size);
  for (; queue.first != none; queue.first = changes_[queue.first].next) {
    const Change& change = changes_[queue.first];
    if (change.is_exec) {
      queue.space->exec(change.since, change.serial);
    } else {
      queue.space->add(change.map, change.since, change.serial);
    }
  }
  queue.space->pending_queue_.reset();
}

void PendingMaps::settle(AddressSpace& space) {
  if (space.pending_queue_) apply(queues_[*space.pending_queue_]);
}

void PendingMaps::settle_all() {
  isolated([&] { for_each_index(queues_.size(), 32, [&](size_t index) { apply(queues_[index]); }); });
  changes_.clear();
  queues_.clear();
}

}  // namespace perfmill
