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
  const std::span<const Waiting> rows(waiting_.data(), std::exchange(count_, 0));
  for (const Waiting& row : rows) {
    const Row* likely = hist.index().likely_match(row.hash);
    if (!likely) continue;
    __builtin_prefetch(likely);
    __builtin_prefetch(likely + 1);
  }
  used_ = 0;
  for (const Waiting& row : rows) hist.add(*reinterpret_cast<const Row*>(&scratch_[row.place]), row.hash);
}

}  // namespace perfmill
