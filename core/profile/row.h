#pragma once

#include <cstring>
#include <span>

#include "core/base/common_suffix.h"
#include "core/base/error.h"
#include "core/base/hash.h"

namespace perfmill {

// The samples that agree in event, fields and stack. The fields and then the frames follow it in
// memory, so a row is one allocation and its key is one run of bytes.
struct Row {
  static constexpr size_t max_frames = UINT16_MAX;

  uint64_t period = 0;
  uint64_t samples = 0;
  Moment first = never;  // its earliest sample

  uint32_t event = 0;
  uint16_t field_count = 0;
  uint16_t frame_count = 0;

  std::span<uint64_t> fields() { return {reinterpret_cast<uint64_t*>(this + 1), field_count}; }
  std::span<const uint64_t> fields() const { return const_cast<Row*>(this)->fields(); }
  std::span<FrameId> frames() {
    return {reinterpret_cast<FrameId*>(fields().data() + field_count), frame_count};
  }
  std::span<const FrameId> frames() const { return const_cast<Row*>(this)->frames(); }

  FrameId own_frame() const { return frames().front(); }
  // Innermost first. It normally starts with the sampled address again.
  std::span<const FrameId> stack() const { return frames().subspan(1); }
  // For lists of frames, which leave out the mark of a stack that was cut off.
  std::span<const FrameId> real_stack() const {
    return stack().first(stack().size() - (frame_count > 1 && frames().back() == FrameId::cut_off ? 1 : 0));
  }

  static constexpr size_t size_for(size_t fields, size_t frames) {
    return sizeof(Row) + fields * sizeof(uint64_t) + frames * sizeof(FrameId);
  }
  size_t size() const { return size_for(field_count, frame_count); }
  size_t word_count() const { return (size() + sizeof(uint64_t) - 1) / sizeof(uint64_t); }
  Bytes key() const {
    return {reinterpret_cast<const char*>(this) + offsetof(Row, event), size() - offsetof(Row, event)};
  }
  uint64_t hash() const { return hash_bytes(key()); }

  bool has_key_of(const Row& other) const {
    constexpr size_t piece = 16;
    const Bytes mine = key();
    const Bytes theirs = other.key();
    if (mine.size() != theirs.size() || mine.size() - piece > piece) return mine == theirs;
    // Most keys without a stack. Comparisons of a fixed size are inlined.
    const size_t last = mine.size() - piece;
    return std::memcmp(mine.data(), theirs.data(), piece) == 0 &&
           std::memcmp(mine.data() + last, theirs.data() + last, piece) == 0;
  }

  void absorb(const Row& other) {
    add_checked(period, other.period);
    add_checked(samples, other.samples);
    if (other.first.packed() < first.packed()) first = other.first;
  }
};

// How many frames two stacks share at their outer ends.
inline size_t common_callers(std::span<const FrameId> left, std::span<const FrameId> right) {
  const auto bytes = [](std::span<const FrameId> stack) {
    return Bytes(reinterpret_cast<const char*>(stack.data()), stack.size_bytes());
  };
  return common_suffix<sizeof(FrameId)>(bytes(left), bytes(right));
}

}  // namespace perfmill
