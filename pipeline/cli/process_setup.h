#pragma once

namespace perfmill {

// What only a whole program may decide: its allocator's settings and its signals.
void set_up_process();

// Whether `new` and `malloc` both come from mimalloc. A sanitizer replaces them with its own.
bool allocates_with_mimalloc();

}  // namespace perfmill
