#pragma once

#include <memory>
#include <optional>

#include "core/base/file.h"
#include "core/base/parallel.h"

namespace perfmill {

// Bytes that are read once, front to back: from part of a mapped file, or from a pipe.
class ByteSource {
 public:
  ByteSource(std::shared_ptr<const MappedFile> file, Bytes part);
  explicit ByteSource(File pipe);
  explicit ByteSource(Bytes bytes) : window_(bytes) {}

  // At least `size` bytes, unless the input ends first. Valid until the next peek().
  Bytes peek(size_t size) {
    if (window_.size() < size && pipe_) fill(size);
    return window_;
  }

  void skip(uint64_t size) {
    if (size > window_.size()) [[unlikely]]
      return skip_past_window(size);
    window_.remove_prefix(size);
    offset_ += size;
  }

  // Of the next byte, in the file or pipe.
  uint64_t offset() const { return offset_; }

  // Drops the pages of a mapped file that have been consumed.
  void release_consumed();

 private:
  void fill(size_t size);
  void skip_past_window(uint64_t size);

  std::shared_ptr<const MappedFile> file_;
  std::optional<File> pipe_;
  Buffer<char> buffer_;
  size_t filled_ = 0;
  Bytes window_;
  uint64_t offset_ = 0;
  uint64_t released_ = 0;
};

}  // namespace perfmill
