#include "core/symbols/local_file.h"

#include <linux/magic.h>
#include <sys/vfs.h>

namespace perfmill {

bool LocalFile::differs_from(const Path& path) const {
  struct stat now{};
  if (stat(path.c_str(), &now) != 0) return false;
  if ((inode != 0 && inode != now.st_ino) || modification_time(now) > recorded) return true;
  // A rebuilt file often gets its old inode back, and a copied or piped recording has lost its date.
  // perf inject makes up a generation of 1.
  const std::optional<File> file = generation > 1 ? File::open_if_regular(path) : std::nullopt;
  return file && file->generation().value_or(generation) != generation;
}

bool LocalFile::is_at(const Path& path) const {
  struct stat status{};
  struct statfs system{};
  if (inode == 0 || stat(path.c_str(), &status) != 0 || statfs(path.c_str(), &system) != 0) return false;
  // These two give a mapping another device than its file.
  const bool may_be_on_device = static_cast<uint32_t>(status.st_dev) == device ||
                                system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC;
  return may_be_on_device && !differs_from(path);
}

}  // namespace perfmill
