#include "core/base/file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>

#include "core/base/error.h"

namespace perfmill {
namespace {

uintptr_t page_size() { return static_cast<uintptr_t>(getpagesize()); }

void advise(uintptr_t begin, uintptr_t end, int advice) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): page rounding is arithmetic on the address
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, advice);
}

}  // namespace

File File::open(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_with_errno("open", path.native());
  return {descriptor, path};
}

std::optional<File> File::open_if_regular(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
    fail_with_errno("open", path.native());
  if (descriptor < 0) return std::nullopt;
  return File(descriptor, path);
}

File File::standard_input() {
  const int descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) fail_with_errno("read", "standard input");
  return {descriptor, "standard input"};
}

File File::temporary() {
  const char* given = std::getenv("TMPDIR");
  const Path directory = given && *given != '\0' ? given : "/tmp";
  std::string path = directory / "perfmill-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_with_errno("create a temporary file in", directory.native() + " (see TMPDIR)");
  unlink(path.c_str());
  return {descriptor, "a temporary file in " + directory.native()};
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

struct stat File::status() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno("examine", name_);
  return status;
}

bool File::is_at(const Path& path) const {
  struct stat there{};
  return stat(path.c_str(), &there) == 0 && is_same_inode(there, status());
}

std::optional<uint32_t> File::generation() const {
  // The request is declared with a long, and file systems write an int at its start.
  std::array<uint32_t, 2> answer{};
  return ioctl(descriptor_, FS_IOC_GETVERSION, answer.data()) == 0 ? std::optional(answer[0]) : std::nullopt;
}

size_t File::read_some(char* into, size_t size) const {
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, into, size));
  if (count < 0) fail_with_errno("read", name_);
  return static_cast<size_t>(count);
}

void File::read_at(uint64_t offset, char* into, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, into + done, size - done, static_cast<off_t>(offset + done)));
    if (count < 0) fail_with_errno("read", name_);
    if (count == 0) fail("{} shrank while it was being read", name_);
    done += static_cast<size_t>(count);
  }
}

std::string File::read_rest() const {
  std::string text;
  std::string block(size_t{64} << 10, '\0');
  while (const size_t count = read_some(block.data(), block.size())) text.append(block, 0, count);
  return text;
}

void File::write(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0 && errno == EPIPE) throw OutputClosed();
    if (count < 0) fail_with_errno("write", name_);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void File::write_at(uint64_t offset, Bytes bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done)));
    if (count < 0) fail_with_errno("write", name_);
    done += static_cast<size_t>(count);
  }
}

MappedFile::MappedFile(const File& file) {
  const auto size = static_cast<size_t>(file.status().st_size);
  if (size == 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) fail_with_errno("map", file.name());
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::will_read_all() const {
  const auto begin = reinterpret_cast<uintptr_t>(bytes_.data());
  advise(begin, begin + bytes_.size(), MADV_HUGEPAGE);
}

void MappedFile::will_read(Bytes part) {
  const auto begin = reinterpret_cast<uintptr_t>(part.data());
  advise(begin & -page_size(), begin + part.size(), MADV_POPULATE_READ);
}

void MappedFile::release(Bytes part) {
  const auto begin = reinterpret_cast<uintptr_t>(part.data());
  advise((begin + page_size() - 1) & -page_size(), (begin + part.size()) & -page_size(), MADV_DONTNEED);
}

std::optional<std::string> read_if_possible(const Path& path) {
  std::optional<std::string> text;
  failure_of([&] { text = File::open_if_regular(path).transform(&File::read_rest); });
  return text;
}

bool is_denied(const Path& path, int permissions) {
  return eaccess(path.c_str(), permissions) != 0 && errno == EACCES;
}

Path through_links(Path path) {
  while (!exists(path) && is_symlink(path)) path = path.parent_path() / read_symlink(path);
  return weakly_canonical(absolute(path));
}

}  // namespace perfmill
