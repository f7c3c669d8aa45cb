#pragma once

#include <memory>
#include <vector>

#include "core/base/hash_index.h"
#include "core/base/parallel.h"
#include "core/profile/row.h"

namespace perfmill {

// Rows, and the memory that they live in.
class RowStore {
 public:
  Row* copy(const Row& row) { return static_cast<Row*>(std::memcpy(add_room_for(row), &row, row.size())); }
  // With no samples yet.
  Row* copy_key(const Row& row) {
    Row* copy = new (add_room_for(row)) Row;
    std::memcpy(reinterpret_cast<char*>(copy) + offsetof(Row, event), row.key().data(), row.key().size());
    return copy;
  }

  // Takes over the memory of `other`, but not its list of rows.
  void adopt_memory(RowStore& other);
  size_t bytes() const { return bytes_; }

  Buffer<Row*> rows;

 private:
  Row* add_room_for(const Row& row) {
    const size_t words = row.word_count();
    if (words > free_.size()) [[unlikely]]
      add_block(words);
    return rows.emplace_back(reinterpret_cast<Row*>(std::exchange(free_, free_.subspan(words)).data()));
  }
  void add_block(size_t words);

  std::vector<Buffer<uint64_t>> blocks_;
  std::span<uint64_t> free_;
  size_t bytes_ = 0;
};

// A table of rows, for one thread at a time.
class Hist {
 public:
  // Returns the row that holds it now, which never moves.
  Row* add(const Row& row, uint64_t hash) {
    Row* added = nullptr;
    Row* found = index_.find_or_add(
        hash, [&](const Row* each) { return each->has_key_of(row); },
        [&] { return added = store_.copy(row); });
    if (found != added) found->absorb(row);
    return found;
  }

  Row* row_with_key_of(const Row& row);

  const HashIndex<Row*>& index() const { return index_; }
  RowStore take_rows() && { return std::move(store_); }

 private:
  HashIndex<Row*> index_;
  RowStore store_;
};

// Builds rows and adds them to a hist a few at a time, so that their cache misses overlap.
// Rows stay where they are, and may be filled in, until the flush.
class HistWriter {
 public:
  // With room for any number of frames. The caller sets `frame_count`.
  Row& start(size_t field_count) {
    return *new (&scratch_[used_]) Row{.field_count = static_cast<uint16_t>(field_count)};
  }

  // True if it is time to flush.
  bool finish(Row& row) {
    waiting_[count_++] = &row;
    used_ += row.word_count();
    return count_ == waiting_.size() || used_ >= batch_words;
  }

  size_t waiting_count() const { return count_; }
  // Returns the hist's row for each that was waiting.
  std::span<Row* const> flush(Hist& hist);

 private:
  static constexpr size_t batch_words = 2048;
  static constexpr size_t batch_rows = 128;

  Buffer<uint64_t> scratch_ =
      Buffer<uint64_t>(batch_words + Row::size_for(32, Row::max_frames + 1) / sizeof(uint64_t));
  size_t used_ = 0;
  std::array<Row*, batch_rows> waiting_{};
  size_t count_ = 0;
};

}  // namespace perfmill
