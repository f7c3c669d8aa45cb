#include "stages/chunk_bytes.h"

#include <fcntl.h>

namespace perfmill {

const File& SpillFile::file() {
  std::call_once(created_, [&] { file_ = File::temporary(); });
  return file_;
}

uint64_t SpillFile::put(Bytes bytes) {
  constexpr uint64_t block = 4096;
  const uint64_t offset = end_.fetch_add((bytes.size() + block - 1) / block * block);
  file().write_at(offset, bytes);
  return offset;
}

void SpillFile::take(uint64_t offset, std::span<char> into) {
  file().read_at(offset, into.data(), into.size());
  fallocate(file().descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(into.size()));
}

void ChunkBytes::park(SpillFile& spill) {
  if (mapped_.empty() && size() > 0) spilled_at_ = spill.put(context());
  discard();
}

void ChunkBytes::fetch(SpillFile& spill) {
  if (!std::exchange(is_fetched_, true) && pages_) pages_->map(mapped_.substr(begin_, size()));
  if (spilled_at_) {
    buffer_.resize(size());
    spill.take(*spilled_at_, buffer_);
    spilled_at_.reset();
  }
}

void ChunkBytes::unmap() {
  // Its last record reaches into the next chunk, which may be done already. Reading it mapped pages there
  // too.
  constexpr size_t overhang = size_t{256} << 10;
  if (std::exchange(is_fetched_, false) && pages_)
    pages_->unmap_soon(mapped_.substr(begin_, size() + overhang));
}

void ChunkBytes::discard() {
  unmap();
  buffer_ = Buffer<char>();
}

}  // namespace perfmill
