#pragma once

#include "core/base/file.h"

namespace perfmill {

// What tells a file that was mapped on this machine, for want of a build id. 0 where the recording does not
// say.
struct LocalFile {
  uint32_t device = 0;
  uint32_t generation = 0;
  uint64_t inode = 0;
  int64_t recorded = 0;  // in nanoseconds since the epoch

  auto operator<=>(const LocalFile&) const = default;

  // Whether what lies there shows that it is another file, or was written since.
  bool differs_from(const Path& path) const;
  // Stricter, for a path that the recording does not name.
  bool is_at(const Path& path) const;
};

}  // namespace perfmill
