// Files of a process that still runs on this machine, in a container with its own root.
#pragma once

#include "core/base/file.h"

namespace perfmill {

// The way to `path` through the process's root, if only that leads to the file with this inode. Else empty.
Path live_binary(Pid pid, const Path& path, uint64_t inode);

// The same for its JIT's map, which is named by the pid that the process sees. `recorded` is in nanoseconds
// since the epoch; a process that started later only has the same number.
Path live_jit_map(Pid pid, int64_t recorded);

}  // namespace perfmill
