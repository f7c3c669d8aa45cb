#pragma once

namespace perfmill {

// GCC drops the call to a function that does nothing but prefetch, as it has no effect. The empty
// statement counts as one.
template <class T>
void prefetch_line(const T* address) {
  __builtin_prefetch(static_cast<const void*>(address));
  asm volatile("");
}

}  // namespace perfmill
