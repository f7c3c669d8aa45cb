#include "stages/merge.h"

#include "core/stat/metrics.h"
#include "stages/merge_equal.h"

namespace perfmill {
namespace {

// Rows that were added to others leave holes, which would grow with the number of inputs.
void compact_if_sparse(RowStore& store) {
  constexpr size_t block_size = 16384;
  std::atomic<size_t> used{0};
  for_each_block(store.rows.size(), block_size, [&](size_t begin, size_t end) {
    size_t bytes = 0;
    for (size_t index = begin; index < end; ++index) bytes += store.rows[index]->size();
    used += bytes;
  });
  if (2 * used > store.bytes()) return;
  std::vector<RowStore> copies((store.rows.size() + block_size - 1) / block_size);
  for_each_index(store.rows.size(), block_size, [&](size_t index) {
    store.rows[index] = copies[index / block_size].copy(*store.rows[index]);
  });
  RowStore dense;
  dense.rows = std::move(store.rows);
  for (RowStore& copy : copies) dense.adopt_memory(copy);
  store = std::move(dense);
}

}  // namespace

RowStore merge_rows(std::vector<RowStore> parts) {
  RowStore merged;
  std::vector<Buffer<Row*>> lists;
  for (RowStore& part : parts) {
    merged.adopt_memory(part);
    lists.push_back(std::move(part.rows));
  }
  merged.rows = merge_equal(
      std::move(lists), [](const Row* row) { return row->hash(); },
      [](const Row* left, const Row* right) { return left->has_key_of(*right); },
      [](Row* sum, const Row* row) { sum->absorb(*row); });
  return merged;
}

Buffer<CountRow> merge_counts(std::vector<Buffer<CountRow>> parts) {
  return merge_equal(
      std::move(parts), [](const CountRow& row) { return hash_object(row.key); },
      [](const CountRow& left, const CountRow& right) { return left.key == right.key; },
      [](CountRow& sum, const CountRow& row) { sum.count.add(row.count); });
}

void ProfileMerger::add(Profile part) {
  if (!total_) {
    total_ = std::move(part);
    return;
  }
  const std::vector<uint32_t> events = pair_events(part.events);
  for_each_index(part.store.rows.size(), 16384, [&](size_t index) {
    part.store.rows[index]->event = events[part.store.rows[index]->event];
  });
  for (InputInfo& input : part.inputs) {
    for (CountRow& row : input.shadow_stats.counts) row.key.event = events[row.key.event];
    for (uint32_t& event : input.shadow_stats.events) event = events[event];
    total_->inputs.push_back(std::move(input));
  }
  pending_bytes_ += part.store.bytes();
  pending_.push_back(std::move(part.store));
  // Merging whenever the new rows outweigh the old keeps both time and memory linear.
  constexpr size_t least_worth_merging = size_t{32} << 20;
  if (pending_bytes_ > std::max(total_->store.bytes(), least_worth_merging)) {
    merge_pending();
    compact_if_sparse(total_->store);
  }
}

std::vector<uint32_t> ProfileMerger::pair_events(const std::vector<EventInfo>& events) {
  std::vector<EventInfo>& all = total_->events;
  std::map<std::tuple<std::string, std::string, uint32_t, uint32_t>, uint32_t> known;
  for (const EventInfo& event : all) known.emplace(event.identity(), known.size());
  std::vector<uint32_t> indices;
  for (const EventInfo& event : events) {
    const auto [entry, is_new] = known.emplace(event.identity(), all.size());
    indices.push_back(entry->second);
    if (is_new) {
      all.push_back(event);
      continue;
    }
    EventInfo& same = all[entry->second];
    if (same.scale != event.scale) {
      // A clock counts nanoseconds, whether its perf showed those or msec.
      if (!is_clock(event.attr)) fail("the inputs count {} in different units", event.name);
      if (event.scale < same.scale) std::tie(same.unit, same.scale) = std::tie(event.unit, event.scale);
    }
    add_checked(same.sample_records, event.sample_records);
    add_checked(same.lost_samples, event.lost_samples);
    add_checked(same.recordings, event.recordings);
    same.attr.sample_type |= event.attr.sample_type;
  }
  // A group holds only while its members stay next to each other.
  for (size_t leader = 0; leader < events.size(); ++leader) {
    uint32_t& size = all[indices[leader]].group_size;
    if (size != events[leader].group_size) size = 0;
    for (size_t member = 1; member < size; ++member)
      if (indices[leader + member] != indices[leader] + member) size = 0;
  }
  return indices;
}

void ProfileMerger::merge_pending() {
  pending_.push_back(std::move(total_->store));
  total_->store = merge_rows(std::exchange(pending_, {}));
  pending_bytes_ = 0;
}

Profile ProfileMerger::finish() && {
  if (!total_) fail("there is no input");
  if (!pending_.empty()) merge_pending();
  return std::move(*total_);
}

}  // namespace perfmill
