#include "stages/merge.h"

#include "stages/merge_equal.h"

namespace perfmill {

RowStore merge_rows(std::vector<RowStore> parts) {
  RowStore merged;
  std::vector<Buffer<Row*>> lists;
  for (RowStore& part : parts) {
    merged.adopt_memory(part);
    lists.push_back(std::move(part.rows));
  }
  merged.rows = merge_equal(
      std::move(lists), [](const Row* row) { return row->hash(); },
      [](const Row* left, const Row* right) { return left->has_key_of(*right); },
      [](Row* sum, const Row* row) { sum->absorb(*row); });
  return merged;
}

Buffer<CountRow> merge_counts(std::vector<Buffer<CountRow>> parts) {
  return merge_equal(
      std::move(parts), [](const CountRow& row) { return hash_object(row.key); },
      [](const CountRow& left, const CountRow& right) { return left.key == right.key; },
      [](CountRow& sum, const CountRow& row) { sum.count.add(row.count); });
}

}  // namespace perfmill
