#include "core/format/byte_source.h"

#include <fcntl.h>

namespace perfmill {

ByteSource::ByteSource(std::shared_ptr<const MappedFile> file, Bytes part)
    : file_(std::move(file)),
      window_(part),
      offset_(static_cast<uint64_t>(part.data() - file_->bytes().data())) {}

ByteSource::ByteSource(File pipe) : pipe_(std::move(pipe)) {
  // The two ends then wake each other less often.
  fcntl(pipe_->descriptor(), F_SETPIPE_SZ, 1 << 20);
}

void ByteSource::release_consumed() {
  constexpr uint64_t step = 1 << 20;
  const uint64_t done = offset_ / step * step;
  if (file_ && done > released_) MappedFile::release(file_->bytes().substr(released_, done - released_));
  released_ = done;
}

void ByteSource::fill(size_t size) {
  constexpr size_t spare_room = size_t{4} << 20;
  while (pipe_ && window_.size() < size) {
    // The buffer grows with what arrives, not with what a record claims.
    if (filled_ == buffer_.size()) {
      Buffer<char> fresh(2 * window_.size() + spare_room);
      filled_ = window_.copy(fresh.data(), window_.size());
      buffer_ = std::move(fresh);
    }
    const size_t count = pipe_->read_some(buffer_.data() + filled_, buffer_.size() - filled_);
    window_ = {buffer_.data() + filled_ - window_.size(), window_.size() + count};
    filled_ += count;
    if (count == 0) pipe_.reset();
  }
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
