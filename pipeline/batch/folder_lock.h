#pragma once

#include <absl/functional/function_ref.h>

#include "core/base/file.h"

namespace perfmill {

// Waits for other processes that hold the lock of `folder`, which is made if need be.
class FolderLock {
 public:
  FolderLock(const Path& folder, absl::FunctionRef<void()> on_wait);

 private:
  File file_;
};

}  // namespace perfmill
