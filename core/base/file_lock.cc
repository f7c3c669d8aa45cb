#include "core/base/file_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/error.h"

namespace perfmill {

FileLock::FileLock(const Path& path, absl::FunctionRef<void()> on_wait) {
  create_directories(absolute(path).parent_path());
  bool has_waited = false;
  // Not flock(), which the script that runs this may hold on the same file.
  const struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  // The one that held the lock may have put another file in its place.
  do {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_with_errno("write", path.native());
    file_ = File(descriptor, path);
    if (fcntl(descriptor, F_OFD_SETLK, &whole) == 0) continue;
    if (errno == EAGAIN && !std::exchange(has_waited, true)) on_wait();
    if (TEMP_FAILURE_RETRY(fcntl(descriptor, F_OFD_SETLKW, &whole)) != 0)
      fail_with_errno("lock", path.native());
  } while (!file_.is_at(path));
}

}  // namespace perfmill
