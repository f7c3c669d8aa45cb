#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/prefetch.h"

namespace perfmill {

// Finds things that are stored elsewhere by a hash that the caller has already computed.
// Unlike a general hash set, it grows without touching the things, which are large and cold.
// It uses the low 32 bits of a hash; whoever partitions first uses the high ones.
template <class Handle>
class HashIndex {
 public:
  explicit HashIndex(size_t expected = 0) : slots_(std::bit_ceil(std::max<size_t>(2 * expected + 2, 16))) {}

  template <class Matches, class Make>
  Handle find_or_add(uint64_t hash, const Matches& matches, const Make& make) {
    const uint32_t tag = tag_of(hash);
    for (size_t index = home(tag);; index = next(index)) {
      Slot& slot = slots_[index];
      if (slot.tag == tag && matches(slot.handle)) return slot.handle;
      if (slot.tag == 0) {
        const Handle handle = make();
        slot = {tag, handle};
        if (2 * ++size_ > slots_.size()) grow();
        return handle;
      }
    }
  }

  template <class Matches>
  const Handle* find(uint64_t hash, const Matches& matches) const {
    const uint32_t tag = tag_of(hash);
    for (size_t index = home(tag); slots_[index].tag != 0; index = next(index))
      if (slots_[index].tag == tag && matches(slots_[index].handle)) return &slots_[index].handle;
    return nullptr;
  }

  size_t size() const { return size_; }
  void prefetch(uint64_t hash) const {
    prefetch_line(&slots_[home(tag_of(hash))]);
    prefetch_line(&slots_[next(next(home(tag_of(hash))))]);
  }

  // What a search for `hash` would probably find, or else `otherwise`: worth prefetching.
  template <class Result>
  Result likely_match(uint64_t hash, Result otherwise) const {
    const Slot& first = slots_[home(tag_of(hash))];
    const Slot& second = slots_[next(home(tag_of(hash)))];
    const Result other = second.tag == tag_of(hash) ? second.handle : otherwise;
    return first.tag == tag_of(hash) ? first.handle : other;
  }

 private:
  struct Slot {
    uint32_t tag = 0;
    Handle handle{};
  };

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash) | 1U << 31; }
  size_t home(uint32_t tag) const { return tag & (slots_.size() - 1); }
  size_t next(size_t index) const { return (index + 1) & (slots_.size() - 1); }

  [[gnu::noinline]] void grow() {
    decltype(slots_) old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.tag == 0) continue;
      size_t index = home(slot.tag);
      while (slots_[index].tag != 0) index = next(index);
      slots_[index] = slot;
    }
  }

  std::vector<Slot, LargePageAllocator<Slot>> slots_;
  size_t size_ = 0;
};

}  // namespace perfmill
