#pragma once

namespace perfmill {

// GCC drops the call to a function that does nothing but prefetch, as it has no effect. The empty
// statement counts as one.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace perfmill
