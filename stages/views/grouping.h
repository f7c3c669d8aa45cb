// Adds a profile's rows up by sort keys.
#pragma once

#include <memory_resource>

#include "core/profile/sort_key.h"
#include "stages/views/selection.h"

namespace perfmill {

// Sums that few reports show.
struct RareSums {
  std::array<uint64_t, 6> period_by_mode{};
  std::array<uint64_t, 3> weights{};
};

// What one event has for one combination of key values.
struct Entry {
  uint64_t period = 0;  // Self
  uint64_t samples = 0;
  uint64_t children = 0;  // of the samples that have it anywhere in their stack, each once

  // Its earliest sample, which supplies whatever is shown but is no part of a key.
  Timestamp first_time = end_of_time;
  const Row* source = nullptr;
  uint32_t row = 0;  // the index of `source`
  FrameId frame = FrameId::none;

  uint32_t event : 30 = 0;
  uint32_t has_rare : 1 = 0;  // it is part of an EntryWithRareSums, so it must not be copied
  uint32_t is_open : 1 = 0;   // only while adding up: the current stack has it
  uint32_t context = 0;       // equal if the keys that look at the row are
  uint32_t frame_class = 0;   // equal if the keys that look at a frame are
  uint32_t row_count = 0;
};
static_assert(sizeof(Entry) == cache_line);

struct EntryWithRareSums : Entry {
  RareSums rare;
};

// Null unless its grouping was asked for them.
inline const RareSums* rare_sums_of(const Entry& entry) {
  return entry.has_rare != 0 ? &static_cast<const EntryWithRareSums&>(entry).rare : nullptr;
}

// `entries` are sorted by event.
inline std::span<const Entry* const> entries_with_event(std::span<const Entry* const> entries,
                                                        uint32_t event) {
  return std::ranges::equal_range(entries, event, {},
                                  [](const Entry* entry) -> uint32_t { return entry->event; });
}

class Grouping {
 public:
  struct Options {
    bool children = false;
    bool rare_sums = false;
    KeyStyle style;
  };

  Grouping(const Selection& rows, std::vector<const SortKey*> keys, Options options);

  const Selection& rows() const { return rows_; }
  bool has_children() const { return options_.children; }
  // By event, and otherwise in no particular order.
  std::span<const Entry* const> entries() const { return {entries_.data(), entries_.size()}; }
  std::span<const Entry* const> entries_of(uint32_t event) const {
    return entries_with_event(entries(), event);
  }

  uint32_t context_of(size_t row) const { return contexts_[row]; }
  uint32_t class_of(FrameId frame) const { return frame_classes_[raw(frame)]; }
  size_t class_limit() const { return frame_classes_.size(); }

  KeyInput input(const Entry& entry) const {
    return {rows_.profile(),         *entry.source, entry.frame,
            rows_.parent(entry.row), entry.samples, options_.style};
  }

 private:
  class Accumulator;

  void classify_frames(std::span<const SortKey* const> keys);
  void classify_rows(std::span<const SortKey* const> keys);
  void accumulate();
  bool is_earlier(const Entry& left, const Entry& right) const;
  void absorb(Entry& sum, const Entry& part) const;

  const Selection& rows_;
  Options options_;
  Buffer<uint32_t> frame_classes_;
  Buffer<uint32_t> contexts_;
  Buffer<Entry*> entries_;  // by event
  PerWorker<std::pmr::monotonic_buffer_resource> memory_;
};

}  // namespace perfmill
