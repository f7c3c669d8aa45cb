#include "core/profile/hist.h"

namespace perfmill {

void RowStore::add_block(size_t words) {
  // Small at first, since there may be thousands of hists with a few rows each.
  const size_t block_bytes = std::clamp<size_t>(bytes_, size_t{4} << 10, size_t{1} << 20);
  free_ = blocks_.emplace_back(std::max(words, block_bytes / sizeof(uint64_t)));
  bytes_ += free_.size_bytes();
}

void RowStore::adopt_memory(RowStore& other) {
  std::ranges::move(other.blocks_, std::back_inserter(blocks_));
  other.blocks_.clear();
  other.free_ = {};
  bytes_ += std::exchange(other.bytes_, 0);
}

void HistWriter::flush(Hist& hist) {
  const size_t count = std::exchange(count_, 0);
  used_ = 0;
  std::array<uint64_t, batch_rows> hashes;
  for (size_t index = 0; index < count; ++index)
    hist.index().prefetch(hashes[index] = waiting_[index]->hash());
  for (size_t index = 0; index < count; ++index) {
    const auto* likely = reinterpret_cast<const char*>(hist.index().likely_match(hashes[index]));
    const size_t size = waiting_[index]->size();
    for (size_t offset = 0; likely && offset < size + 63; offset += 64)
      prefetch_line(likely + std::min(offset, size - 1));
  }
  for (size_t index = 0; index < count; ++index) hist.add(*waiting_[index], hashes[index]);
}

}  // namespace perfmill
