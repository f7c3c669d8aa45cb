#pragma once

#include <atomic>
#include <mutex>

#include "core/base/file.h"
#include "core/base/parallel.h"
#include "stages/mapped_pages.h"

namespace perfmill {

// Where piped and decompressed chunks wait when they do not fit in memory.
class SpillFile {
 public:
  uint64_t put(Bytes bytes);
  // Also frees the space.
  void take(uint64_t offset, std::span<char> into);

 private:
  const File& file();

  std::once_flag created_;
  File file_{-1, ""};
  std::atomic<uint64_t> end_{0};
};

// A chunk's bytes: part of a mapped file, or a buffer of its own.
class ChunkBytes {
 public:
  ChunkBytes() = default;
  ChunkBytes(MappedPages& pages, Bytes mapped_stream, size_t begin, size_t end)
      : pages_(&pages), mapped_(mapped_stream), begin_(begin), end_(end) {}
  explicit ChunkBytes(Buffer<char> buffer) : buffer_(std::move(buffer)), end_(buffer_.size()) {}

  // The chunk's records start in [begin, end) of this. For a mapped file it is the whole stream.
  Bytes context() const { return mapped_.empty() ? Bytes(buffer_.data(), buffer_.size()) : mapped_; }
  size_t begin() const { return begin_; }
  size_t end() const { return end_; }
  size_t size() const { return end_ - begin_; }

  // Takes the bytes out of memory until the next fetch().
  void park(SpillFile& spill);
  // Only unmaps a mapped file's pages, which stay in the page cache, until the next fetch().
  void unmap();
  void fetch(SpillFile& spill);
  void discard();

 private:
  MappedPages* pages_ = nullptr;
  Bytes mapped_;
  Buffer<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::optional<uint64_t> spilled_at_;
  bool is_fetched_ = false;
};

}  // namespace perfmill
