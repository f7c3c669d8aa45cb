#include "core/base/word_sort.h"

#include <boost/sort/pdqsort/pdqsort.hpp>

namespace perfmill {

[[gnu::noinline]] void sort_by_word(std::span<WordItem> items) {
  boost::sort::pdqsort_branchless(
      items.begin(), items.end(),
      [](const WordItem& left, const WordItem& right) { return left.word < right.word; });
}

}  // namespace perfmill
