// The files of processes that still run on this machine, each container with a root of its own.
#pragma once

#include <vector>

#include "core/base/file.h"

namespace perfmill {

// One way through /proc to each root but this process's.
std::vector<Path> container_roots();

// The process's JIT map, if only its root leads there. That is named by the pid that the process sees.
// `recorded` is in nanoseconds since the epoch; a process that started later only has the same number.
Path live_jit_map(Pid pid, int64_t recorded);
// The way to `path` through the process's root, if that file has not changed since the process started.
Path unchanged_file_of(Pid pid, const Path& path, int64_t recorded);

}  // namespace perfmill
