#pragma once

#include <cstddef>
#include <cstdint>

namespace perfmill {

inline constexpr size_t cache_line = 64;

// GCC drops the call to a function that does nothing but prefetch, as it has no effect. The empty
// statement counts as one.
template <class T>
void prefetch_line(const T* address) {
  __builtin_prefetch(static_cast<const void*>(address));
  asm volatile("");
}

// For something that may lie across two lines.
template <class T>
void prefetch_ends(const T* object) {
  prefetch_line(object);
  prefetch_line(reinterpret_cast<const char*>(object + 1) - 1);
}

struct NoPrefetch {
  void operator()(const auto&... /*what*/) const {}
};

// The lines need not be an object's, or exist. Hot loops should keep `count` steady, so that it is predicted.
inline void prefetch_lines(uintptr_t start, size_t count) {
  for (size_t line = 0; line < count; ++line)
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced
    prefetch_line(reinterpret_cast<const void*>(start + line * cache_line));
}
inline void prefetch_lines(const void* start, size_t count) {
  prefetch_lines(reinterpret_cast<uintptr_t>(start), count);
}
inline void prefetch_lines_up_to(const void* end, size_t count) {
  prefetch_lines(reinterpret_cast<uintptr_t>(end) - 1 - (count - 1) * cache_line, count);
}

}  // namespace perfmill
