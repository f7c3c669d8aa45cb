#pragma once

#include <absl/functional/function_ref.h>

#include "core/base/file.h"

namespace perfmill {

// Waits for other processes that hold the lock of a file, which is made if need be, with its folder.
class FileLock {
 public:
  FileLock(const Path& path, absl::FunctionRef<void()> on_wait);

 private:
  File file_{-1, ""};
};

}  // namespace perfmill
