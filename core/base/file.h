// Open files and memory mappings that close themselves.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "core/base/ids.h"

namespace perfmill {

using Path = std::filesystem::path;

class File {
 public:
  static File open(const Path& path);
  // Nothing unless `path` is a readable regular file. FIFOs and devices are never opened.
  // Fails only if the process has run out of something.
  static std::optional<File> open_if_regular(const Path& path);
  static File standard_input();
  // A file with no name in the temporary directory, gone when it closes.
  static File temporary();

  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  struct stat status() const;
  bool is_at(const Path& path) const;
  // Of its inode, on a file system that tells.
  std::optional<uint32_t> generation() const;

  // Returns 0 only at the end of the file.
  size_t read_some(char* into, size_t size) const;
  void read_at(uint64_t offset, char* into, size_t size) const;
  std::string read_rest() const;
  void write(Bytes bytes) const;
  void write_at(uint64_t offset, Bytes bytes) const;

 private:
  int descriptor_;
  std::string name_;
};

// In nanoseconds since the epoch.
inline int64_t modification_time(const struct stat& status) {
  return status.st_mtim.tv_sec * int64_t{1'000'000'000} + status.st_mtim.tv_nsec;
}

inline bool is_same_inode(const struct stat& first, const struct stat& second) {
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// Thrown when the reader of our output has gone, which is no failure.
class OutputClosed : public std::exception {};

class MappedFile {
 public:
  explicit MappedFile(const File& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  // What is not cached yet then comes from the disk in large pieces, which are also cheaper to map.
  void will_read_all() const;

  Bytes bytes() const { return bytes_; }

  // Maps `part` in one call, which is far cheaper than a fault for every few pages.
  static void will_read(Bytes part);
  // Drops the whole pages of `part` from this process's memory. They stay readable.
  static void release(Bytes part);

 private:
  Bytes bytes_;
};

// Nothing unless it is a regular file that can be read to its end. Those in /proc can go at any moment.
std::optional<std::string> read_if_possible(const Path& path);

// Whether this user lacks a permission (as for access()) for `path`, or for a folder on the way there.
bool is_denied(const Path& path, int permissions = R_OK);

// Where a path leads, even if the file there is still to be made.
Path through_links(Path path);

}  // namespace perfmill
