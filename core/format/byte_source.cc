#include "core/format/byte_source.h"

#include <cstring>

namespace perfmill {

ByteSource::ByteSource(std::shared_ptr<const MappedFile> file, Bytes part)
    : file_(std::move(file)),
      window_(part),
      offset_(static_cast<uint64_t>(part.data() - file_->bytes().data())) {}

void ByteSource::release_consumed() {
  constexpr uint64_t step = 1 << 20;
  const uint64_t done = offset_ / step * step;
  if (file_ && done > released_) MappedFile::release(file_->bytes().substr(released_, done - released_));
  released_ = done;
}

void ByteSource::fill(size_t size) {
  constexpr size_t read_size = size_t{256} << 10;
  size_t filled = window_.size();
  if (filled > 0) std::memmove(buffer_.data(), window_.data(), filled);
  // The buffer grows with what arrives, not with what a record claims.
  while (pipe_ && filled < size) {
    buffer_.resize(filled + read_size);
    const size_t count = pipe_->read_some(buffer_.data() + filled, read_size);
    if (count == 0) pipe_.reset();
    filled += count;
  }
  window_ = {buffer_.data(), filled};
}

void ByteSource::skip_past_window(uint64_t size) {
  while (size > 0 && !peek(1).empty()) {
    const size_t step = std::min<uint64_t>(size, window_.size());
    window_.remove_prefix(step);
    offset_ += step;
    size -= step;
  }
}

}  // namespace perfmill
