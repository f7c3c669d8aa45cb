#pragma once

namespace perfmill {

// What only a whole program may decide: its allocator's settings and its signals.
void set_up_process();
// For when most threads will have little to do: their heaps then start without large pages.
void keep_new_threads_small();

// Whether `new` and `malloc` both come from mimalloc. A sanitizer replaces them with its own.
bool allocates_with_mimalloc();

}  // namespace perfmill
