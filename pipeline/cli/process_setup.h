#pragma once

#include <cstddef>

namespace perfmill {

// What only a whole program may decide: its allocator's settings and its signals.
void set_up_process();
// For far more threads than CPUs. It applies to the threads that this one starts from now on.
void prepare_for_crowding(size_t busy_threads);

// Whether `new` and `malloc` both come from mimalloc. A sanitizer replaces them with its own.
bool allocates_with_mimalloc();

}  // namespace perfmill
