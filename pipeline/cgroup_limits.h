// What this process's cgroups allow it, in either version of cgroups.
#pragma once

#include "core/base/file.h"

namespace perfmill {

// `root` has /proc and /sys under it. Both give UINT64_MAX for no limit.
uint64_t cgroup_cpu_limit(const Path& root);
uint64_t cgroup_memory_limit(const Path& root);

}  // namespace perfmill
