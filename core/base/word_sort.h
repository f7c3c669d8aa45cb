// Sorting by keys that are runs of 64-bit words. Stacks, names and report rows agree in long starts,
// which a comparison sort would read again and again.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "core/base/count_while.h"
#include "core/base/parallel.h"

namespace perfmill {

// A key of `count` words, which `word` gives. Any other type with size() and [] is a key too.
template <class Word>
struct WordKey {
  size_t count;
  Word word;

  size_t size() const { return count; }
  uint64_t operator[](size_t place) const { return word(place); }
};
template <class Word>
WordKey(size_t, Word) -> WordKey<Word>;

// Orders as `count` 32-bit numbers do, which `number` gives. Each must be under UINT32_MAX.
template <class Number>
auto paired_key(size_t count, Number number) {
  return WordKey{(count + 1) / 2, [=](size_t place) {
                   return (uint64_t{number(2 * place)} + 1) << 32 |
                          (2 * place + 1 < count ? uint64_t{number(2 * place + 1)} + 1 : 0);
                 }};
}

// Orders by `first`, which must have no word that is zero, and then by `second`.
template <class First, class Second>
auto followed_by(First first, Second second) {
  return WordKey{first.size() + 1 + second.size(), [=](size_t place) -> uint64_t {
                   if (place < first.size()) return first[place];
                   return place == first.size() ? 0 : second[place - first.size() - 1];
                 }};
}

// Orders as the bytes do. A word has seven of them, and then how many are real.
struct TextKey {
  std::string_view text;

  size_t size() const { return text.size() / 7 + 1; }
  uint64_t operator[](size_t place) const {
    const std::string_view piece(text.data() + 7 * place, std::min<size_t>(text.size() - 7 * place, 7));
    uint64_t word = piece.size();
    for (size_t index = 0; index < piece.size(); ++index)
      word |= uint64_t{static_cast<uint8_t>(piece[index])} << (56 - 8 * index);
    return word;
  }
};

struct KeyOrder {
  std::strong_ordering order;
  size_t common;  // words
};

// The keys must agree before `from`. A key comes before those that continue it.
template <class Key>
KeyOrder compare_keys(const Key& left, const Key& right, size_t from = 0) {
  const size_t limit = std::min(left.size(), right.size());
  for (; from < limit; ++from)
    if (const uint64_t first = left[from], second = right[from]; first != second)
      return {first <=> second, from};
  return {left.size() <=> right.size(), limit};
}

struct WordItem {
  uint64_t word;
  uint32_t item;
};
void sort_by_word(std::span<WordItem> items);

template <class KeyOf, class Prefetch>
class WordSort {
 public:
  WordSort(const KeyOf& key_of, const Prefetch& prefetch) : key_of_(key_of), prefetch_(prefetch) {}

  // A sample sort. tbb::parallel_sort makes its first splits on one thread, which caps its speed-up.
  Buffer<uint32_t> order(size_t count) const {
    const std::vector<uint32_t> splitters = choose_splitters(count);
    const std::vector<uint64_t> words = words_by_place(splitters);
    Buffer<uint16_t> bucket_of(count);
    for_each_block(count, 2048, [&](size_t begin, size_t end) {
      Search search{{Step{.count = splitters.size()}}};
      for (size_t item = begin; item < end; ++item) {
        if (item + lookahead < count) prefetch_(item + lookahead, 0);
        bucket_of[item] =
            static_cast<uint16_t>(bucket_for(static_cast<uint32_t>(item), splitters, words, search));
      }
    });
    Buckets<uint32_t> buckets = deal<uint32_t>(
        count, splitters.size() + 1, [&](size_t item) { return bucket_of[item]; }, std::identity{});
    for_each_index(buckets.size(), 1, [&](size_t bucket) {
      const bool is_inner = bucket > 0 && bucket < splitters.size();
      sort(buckets[bucket],
           is_inner ? compare_keys(key_of_(splitters[bucket - 1]), key_of_(splitters[bucket])).common : 0);
    });
    return std::move(buckets.items);
  }

 private:
  static constexpr size_t lookahead = 12;
  static constexpr size_t listed_places = 64;

  // The splitters that agree with a key before some place, and the key's word there.
  struct Step {
    size_t first = 0;
    size_t count = 0;
    uint64_t word = 0;
  };
  // How the last item found its bucket. The next one often starts with the same words.
  struct Search {
    std::array<Step, listed_places + 1> steps;
    size_t length = 0;
  };

  // Items whose keys agree before `place`.
  struct Range {
    std::span<WordItem> items;
    size_t place;
    bool is_likely_equal = false;  // at `place` too
  };

  std::vector<uint32_t> choose_splitters(size_t count) const {
    constexpr size_t items_per_bucket = 512;
    constexpr size_t oversampling = 4;
    const size_t bucket_count = std::min({count / items_per_bucket, 32 * worker_count(), size_t{1024}});
    std::vector<uint32_t> sample(bucket_count * oversampling);
    for (size_t index = 0; index < sample.size(); ++index)
      sample[index] = static_cast<uint32_t>(index * count / sample.size());
    sort(sample, 0);
    std::vector<uint32_t> splitters;
    for (size_t bucket = 1; bucket < bucket_count; ++bucket)
      splitters.push_back(sample[bucket * oversampling]);
    return splitters;
  }

  // The first word of every splitter, then the second, and so on. A key that has ended has zeros.
  std::vector<uint64_t> words_by_place(std::span<const uint32_t> splitters) const {
    std::vector<uint64_t> words(splitters.size() * listed_places);
    for (size_t index = 0; index < splitters.size(); ++index) {
      const auto& key = key_of_(splitters[index]);
      for (size_t place = 0; place < std::min(key.size(), listed_places); ++place)
        words[place * splitters.size() + index] = key[place];
    }
    return words;
  }

  // Narrows the splitters down a word at a time, which needs few branches that cannot be predicted. After
  // that, what an item shares with the splitters on both sides, it shares with all between them.
  [[gnu::flatten]] size_t bucket_for(uint32_t item, std::span<const uint32_t> splitters,
                                     std::span<const uint64_t> words, Search& search) const {
    const auto& key = key_of_(item);
    size_t place = 0;
    while (place < std::min(key.size(), search.length) && key[place] == search.steps[place].word) ++place;
    size_t first = search.steps[place].first;
    size_t count = search.steps[place].count;
    for (; place < std::min(key.size(), listed_places) && count > 0; search.steps[++place] = {first, count}) {
      const uint64_t word = search.steps[place].word = key[place];
      const std::span<const uint64_t> rivals = words.subspan(place * splitters.size() + first, count);
      if (((rivals.front() ^ word) | (rivals.back() ^ word)) == 0) continue;
      const size_t less = count_while(rivals, [&](uint64_t each) { return each < word; });
      count = count_while(rivals, [&](uint64_t each) { return each <= word; }) - less;
      first += less;
    }
    search.length = place;
    std::array<size_t, 2> bounds{first, first + count};
    std::array<size_t, 2> common{place, place};
    while (bounds[0] < bounds[1]) {
      const size_t middle = (bounds[0] + bounds[1]) / 2;
      const KeyOrder found = compare_keys(key, key_of_(splitters[middle]), std::min(common[0], common[1]));
      const size_t side =
          (std::is_neq(found.order) ? std::is_lt(found.order) : item < splitters[middle]) ? 1 : 0;
      bounds[side] = middle + 1 - side;
      common[side] = found.common;
    }
    return bounds[0];
  }

  [[gnu::flatten]] void sort(std::span<uint32_t> items, size_t first_place) const {
    constexpr size_t few = 4;
    Buffer<WordItem> all(items.size());
    for (size_t index = 0; index < items.size(); ++index) all[index].item = items[index];
    for (std::vector<Range> open{{all, first_place}}; !open.empty();) {
      const Range range = open.back();
      open.pop_back();
      if (range.items.size() <= few) {
        sort_few(range.items, range.place);
      } else if (range.is_likely_equal && key_of_(range.items.front().item).size() > range.place + 2) {
        split_by_pivot(range, open);
      } else {
        split_by_word(range, open);
      }
    }
    for (size_t index = 0; index < items.size(); ++index) items[index] = all[index].item;
  }

  template <class Use>
  void for_each_key(std::span<WordItem> items, size_t place, const Use& use) const {
    for (size_t index = 0; index < items.size(); ++index) {
      if (index + lookahead < items.size()) prefetch_(items[index + lookahead].item, place);
      use(items[index], key_of_(items[index].item));
    }
  }

  template <class Use>
  static void for_each_tie(std::span<WordItem> items, const Use& use) {
    sort_by_word(items);
    for (size_t begin = 0, end = 1; begin < items.size(); begin = end++) {
      while (end < items.size() && items[end].word == items[begin].word) ++end;
      if (end - begin > 1) use(items.subspan(begin, end - begin));
    }
  }

  static void keep_first_order(std::span<WordItem> equals) {
    for (WordItem& each : equals) each.word = each.item;
    sort_by_word(equals);
  }

  void split_by_word(const Range& range, std::vector<Range>& open) const {
    size_t ended = 0;
    for_each_key(range.items, range.place, [&](WordItem& each, const auto& key) {
      if (range.place < key.size()) {
        each.word = key[range.place];
      } else {
        std::swap(each, range.items[ended++]);
      }
    });
    if (ended > 1) keep_first_order(range.items.first(ended));
    for_each_tie(range.items.subspan(ended),
                 [&](std::span<WordItem> tie) { open.push_back({tie, range.place + 1, true}); });
  }

  // Sorts by where each key parts from one of them, which passes over a long common stretch at once.
  void split_by_pivot(const Range& range, std::vector<Range>& open) const {
    constexpr uint64_t equal = UINT64_MAX / 2;
    const auto& pivot = key_of_(range.items[range.items.size() / 2].item);
    for_each_key(range.items, range.place, [&](WordItem& each, const auto& key) {
      const auto [order, common] = compare_keys(key, pivot, range.place);
      each.word = std::is_eq(order) ? equal : (std::is_lt(order) ? common : ~common);
    });
    for_each_tie(range.items, [&](std::span<WordItem> tie) {
      const uint64_t word = tie.front().word;
      if (word == equal) return keep_first_order(tie);
      open.push_back({tie, std::min(word, ~word)});
    });
  }

  void sort_few(std::span<WordItem> range, size_t place) const {
    const auto precedes = [&](uint32_t left, uint32_t right) {
      const std::strong_ordering order = compare_keys(key_of_(left), key_of_(right), place).order;
      return std::is_neq(order) ? std::is_lt(order) : left < right;
    };
    for (size_t next = 1; next < range.size(); ++next)
      for (size_t index = next; index > 0 && precedes(range[index].item, range[index - 1].item); --index)
        std::swap(range[index], range[index - 1]);
  }

  const KeyOf& key_of_;
  const Prefetch& prefetch_;
};

// The items below `count` in the order of their keys. Equal ones keep their order.
// `prefetch(item, place)` announces a word that will soon be read.
template <class KeyOf, class Prefetch = NoPrefetch>
Buffer<uint32_t> order_by_words(size_t count, const KeyOf& key_of, const Prefetch& prefetch = {}) {
  return WordSort(key_of, prefetch).order(count);
}

template <class Item>
Buffer<Item> in_order(const Buffer<Item>& items, const Buffer<uint32_t>& order) {
  return tabulate<Item>(order.size(), [&](size_t place) { return items[order[place]]; });
}

template <class Item, class KeyOf, class Prefetch = NoPrefetch>
void sort_by_words(Buffer<Item>& items, const KeyOf& key_of, const Prefetch& prefetch = {}) {
  items = in_order(items, order_by_words(
                              items.size(), [&](size_t index) { return key_of(items[index]); },
                              [&](size_t index, size_t place) { prefetch(items[index], place); }));
}

}  // namespace perfmill
