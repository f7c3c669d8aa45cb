#include "core/base/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "core/base/error.h"

namespace perfmill {
namespace {

// As /dev/stdout names it. Replacing that file would lose what others write to it.
std::optional<int> standard_stream_on(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    if (struct stat status{}; fstat(stream, &status) == 0 && is_same_inode(status, file)) return stream;
  return std::nullopt;
}

// A replaced file stays with those who could read it, as far as this user may give a file away.
void keep_permissions(const struct stat& old, int descriptor) {
  fchmod(descriptor, old.st_mode & ACCESSPERMS);
  if (fchown(descriptor, old.st_uid, old.st_gid) != 0)
    std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
}

}  // namespace

bool StreamOutput::is_terminal() const { return isatty(file_.descriptor()) != 0; }

void Commentary::write(Bytes bytes) {
  try {
    target_.write(bytes);
  } catch (const std::exception&) {
    return;
  }
}

AtomicFile::AtomicFile(const Path& path) : path_(path) {
  constexpr int flags = O_WRONLY | O_CLOEXEC;
  constexpr mode_t everyone = 0666;
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_with_errno("write", path.native());
  int descriptor = -1;
  if (const std::optional<int> stream = exists ? standard_stream_on(existing) : std::nullopt) {
    descriptor = fcntl(*stream, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor = open(path.c_str(), flags);
  } else {
    if (exists && access(path.c_str(), W_OK) != 0) fail_with_errno("write", path.native());
    // So that a symbolic link survives.
    path_ = through_links(path);
    std::random_device random;
    temporary_path_ = path_.parent_path() / fmt::format(".perfmill-{:08x}{:08x}.tmp", random(), random());
    state_ = State::unnamed;
    if (access("/proc/self/fd", F_OK) == 0)
      descriptor = open(path_.parent_path().c_str(), flags | O_TMPFILE, everyone);
    if (descriptor < 0) {
      state_ = State::temporary_name;
      descriptor = open(temporary_path_.c_str(), flags | O_CREAT | O_EXCL, everyone);
    }
    if (exists && descriptor >= 0) keep_permissions(existing, descriptor);
  }
  if (descriptor < 0) fail_with_errno("write", path.native());
  file_ = File(descriptor, path);
}

AtomicFile::~AtomicFile() {
  if (state_ == State::temporary_name) unlink(temporary_path_.c_str());
}

void AtomicFile::make_private() const {
  if (state_ == State::direct) return;
  fchmod(file_.descriptor(), S_IRUSR | S_IWUSR);
  // It has the owner of the file that it replaces.
  if (file_.status().st_uid != geteuid()) std::ignore = fchown(file_.descriptor(), geteuid(), getegid());
}

void AtomicFile::commit(Durability durability) {
  if (state_ == State::direct) return;
  const bool sync = durability == Durability::synced;
  if (sync && fsync(file_.descriptor()) != 0) fail_with_errno("write", file_.name());
  if (state_ == State::unnamed) {
    const std::string self = fmt::format("/proc/self/fd/{}", file_.descriptor());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_with_errno("write", file_.name());
    state_ = State::temporary_name;
  }
  if (rename(temporary_path_.c_str(), path_.c_str()) != 0) fail_with_errno("write", file_.name());
  state_ = State::committed;
  if (sync) fsync(File::open(path_.parent_path()).descriptor());
}

void write_file(const Path& path, Bytes bytes, AtomicFile::Durability durability) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit(durability);
}

void write_if_changed(const Path& path, Bytes bytes, AtomicFile::Durability durability) {
  if (read_if_possible(path) != bytes) write_file(path, bytes, durability);
}

}  // namespace perfmill
