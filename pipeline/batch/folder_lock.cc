#include "pipeline/batch/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/error.h"

namespace perfmill {
namespace {

File open_lock_file(const Path& folder) {
  create_directories(folder);
  const Path path = folder / ".lock";
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_with_errno("write", path.native());
  return {descriptor, path};
}

}  // namespace

FolderLock::FolderLock(const Path& folder, absl::FunctionRef<void()> on_wait)
    : file_(open_lock_file(folder)) {
  if (flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) on_wait();
  if (TEMP_FAILURE_RETRY(flock(file_.descriptor(), LOCK_EX)) != 0) fail_with_errno("lock", file_.name());
}

}  // namespace perfmill
