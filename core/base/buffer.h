// Memory for arrays that may be very large.
#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace perfmill {

// Only advises. mimalloc maps a huge block by itself, and with small pages unless its size happens to be
// round.
void prefer_large_pages(std::span<std::byte> block);

template <class Value>
struct LargePageAllocator {
  using value_type = Value;  // NOLINT(readability-identifier-naming): the standard names it

  LargePageAllocator() = default;
  template <class Other>
  explicit(false) LargePageAllocator(const LargePageAllocator<Other>& /*other*/) {}

  Value* allocate(size_t count) {
    constexpr size_t huge = size_t{8} << 20;
    Value* block = std::allocator<Value>().allocate(count);
    if (const auto bytes = std::as_writable_bytes(std::span(block, count)); bytes.size() >= huge)
      prefer_large_pages(bytes);
    return block;
  }
  void deallocate(Value* block, size_t count) { std::allocator<Value>().deallocate(block, count); }
  bool operator==(const LargePageAllocator&) const = default;
};

template <class Value>
struct UninitializedAllocator : LargePageAllocator<Value> {
  using LargePageAllocator<Value>::LargePageAllocator;

  template <class Other>
    requires std::is_trivially_copyable_v<Other>
  void construct(Other* /*place*/) {}
};

// A vector whose elements start uninitialised, so that no single thread has to touch them all.
template <class Value>
using Buffer = std::vector<Value, UninitializedAllocator<Value>>;

}  // namespace perfmill
