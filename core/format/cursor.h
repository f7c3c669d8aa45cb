// The one way to read bytes that came from a file.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstring>
#include <string>

#include "core/base/ids.h"

namespace perfmill {

// Reads values of the writer's byte order. Reading past the end gives zeros and clears ok(), so a
// parser checks once, when it is done.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(Bytes bytes, std::endian order = std::endian::native) : rest_(bytes), order_(order) {}

  bool ok() const { return ok_; }
  Bytes rest() const { return rest_; }
  size_t remaining() const { return rest_.size(); }
  std::endian order() const { return order_; }

  // The value `offset` bytes ahead, without moving. Zero if it is not all there.
  template <class Value>
  Value peek(size_t offset) const {
    if (rest_.size() < sizeof(Value) || offset > rest_.size() - sizeof(Value)) [[unlikely]]
      return {};
    return peek_checked_before<Value>(offset);
  }

  // For several values after one look at remaining().
  template <class Value>
  Value peek_checked_before(size_t offset) const {
    Value value{};
    std::memcpy(&value, rest_.data() + offset, sizeof value);
    if (order_ != std::endian::native) [[unlikely]]
      return swapped(value);
    return value;
  }

  template <class Value>
  Value read() {
    const auto value = peek<Value>(0);
    skip(sizeof value);
    return value;
  }

  Bytes take(uint64_t size) {
    if (size > rest_.size()) [[unlikely]] {
      ok_ = false;
      rest_.remove_prefix(rest_.size());
      return rest_;
    }
    const Bytes taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  void skip(uint64_t size) { take(size); }
  Cursor take_cursor(uint64_t size) { return Cursor(take(size), order_); }
  Cursor take_array(uint64_t count, uint64_t item_size) {
    uint64_t size = 0;
    return take_cursor(__builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
  }

  // As an array of 64-bit words.
  size_t word_count() const { return rest_.size() / sizeof(uint64_t); }
  uint64_t word(size_t index) const { return peek<uint64_t>(index * sizeof(uint64_t)); }

  // A field of `size` bytes, up to its first NUL.
  std::string_view take_text(uint64_t size) {
    const Bytes field = take(size);
    return field.substr(0, field.find('\0'));
  }
  // perf's string: a padded length, then the text.
  std::string_view read_string() { return take_text(read<uint32_t>()); }

  // Compilers allocate bit-fields from the low end on little-endian machines, else from the high.
  uint64_t bit_field(uint64_t word, int offset, int width) const {
    return word >> (order_ == std::endian::little ? offset : 64 - offset - width) &
           ((uint64_t{1} << width) - 1);
  }

  template <class Value>
  static Value swapped(Value value) {
    if constexpr (sizeof value == 8)
      return std::bit_cast<Value>(std::byteswap(std::bit_cast<uint64_t>(value)));
    if constexpr (sizeof value == 4)
      return std::bit_cast<Value>(std::byteswap(std::bit_cast<uint32_t>(value)));
    if constexpr (sizeof value == 2)
      return std::bit_cast<Value>(std::byteswap(std::bit_cast<uint16_t>(value)));
    return value;
  }

 private:
  Bytes rest_;
  std::endian order_ = std::endian::native;
  bool ok_ = true;
};

// Calls `use` with `order` as a constant, so that a hot loop is compiled once for each order.
template <class Use>
auto with_constant_order(std::endian order, const Use& use) {
  return order == std::endian::little ? use(std::integral_constant<std::endian, std::endian::little>{})
                                      : use(std::integral_constant<std::endian, std::endian::big>{});
}

// The inverse of Cursor.
class ByteWriter {
 public:
  explicit ByteWriter(std::endian order = std::endian::native) : order_(order) {}

  template <class... Values>
  ByteWriter& put(Values... values) {
    (put_one(order_ == std::endian::native ? values : Cursor::swapped(values)), ...);
    return *this;
  }
  ByteWriter& put_bytes(Bytes more) {
    bytes += more;
    return *this;
  }
  // Text with at least one NUL, padded to a whole number of words.
  ByteWriter& put_text(std::string_view text, size_t alignment = sizeof(uint64_t)) {
    bytes.append(text).append(alignment - text.size() % alignment, '\0');
    return *this;
  }
  // perf works out how much of a section it has read by assuming its own padding.
  ByteWriter& put_string(std::string_view text) {
    constexpr size_t alignment = 64;
    return put(static_cast<uint32_t>((text.size() / alignment + 1) * alignment)).put_text(text, alignment);
  }
  uint64_t bit_field(uint64_t value, int offset, int width) const {
    return value << (order_ == std::endian::little ? offset : 64 - offset - width);
  }

  std::string bytes;

 private:
  template <class Value>
  void put_one(Value value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::endian order_;
};

}  // namespace perfmill
