#include "core/profile/hist.h"

#include <ranges>

namespace perfmill {

void RowStore::add_block(size_t words) {
  // Small at first, since there may be thousands of hists with a few rows each.
  const size_t block_bytes = std::clamp<size_t>(bytes_, size_t{4} << 10, size_t{1} << 20);
  free_ = blocks_.emplace_back(std::max(words, block_bytes / sizeof(uint64_t)));
  bytes_ += free_.size_bytes();
}

void RowStore::adopt_memory(RowStore& other) {
  blocks_.append_range(other.blocks_ | std::views::as_rvalue);
  other.blocks_.clear();
  other.free_ = {};
  bytes_ += std::exchange(other.bytes_, 0);
}

[[gnu::noinline]] Row* Hist::row_with_key_of(const Row& row) {
  return index_.find_or_add(
      row.hash(), [&](const Row* each) { return each->has_key_of(row); },
      [&] { return store_.copy_key(row); });
}

[[gnu::flatten]] std::span<Row* const> HistWriter::flush(Hist& hist) {
  constexpr size_t rows_that_stay_cached = 4096;
  constexpr size_t lookahead = 20;
  const size_t count = std::exchange(count_, 0);
  const size_t lines_per_row = std::exchange(used_, 0) * sizeof(uint64_t) / (count + 1) / cache_line + 2;
  std::array<uint64_t, batch_rows> hashes;
  for (size_t index = 0; index < count; ++index)
    hist.index().prefetch(hashes[index] = waiting_[index]->hash());
  size_t prefetched = hist.index().size() > rows_that_stay_cached ? 0 : count;
  for (size_t index = 0; index < count; ++index) {
    for (; prefetched < std::min(count, index + lookahead); ++prefetched)
      prefetch_lines(hist.index().likely_match(hashes[prefetched], waiting_[prefetched]), lines_per_row);
    waiting_[index] = hist.add(*waiting_[index], hashes[index]);
  }
  return std::span(waiting_).first(count);
}

}  // namespace perfmill
