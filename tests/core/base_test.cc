#include "core/base/direct_cache.h"
#include "core/base/group_equal.h"
#include "core/base/hash.h"
#include "core/base/interner.h"
#include "core/base/lazy.h"
#include "core/base/nested_ranges.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/base/word_sort.h"
#include "pipeline/cli/process_setup.h"
#include "pipeline/resources.h"
#include "stages/merge_equal.h"
#include "tests/support/fixture.h"
#include "tests/support/property.h"

namespace perfmill::testing {
namespace {

#ifndef PERFMILL_SANITIZED
TEST(Allocator, IsMimalloc) { EXPECT_TRUE(allocates_with_mimalloc()); }
#endif

TEST(GroupEqual, TellsApartItemsWhoseHashesClash) {
  const Buffer<uint32_t> classes = classify(
      30'000, [](size_t index) { return hash_combine(0, index % 100 / 2); },
      [](size_t left, size_t right) { return left % 100 == right % 100; });
  EXPECT_EQ(classes, tabulate<uint32_t>(30'000, [](size_t index) { return index % 100; }));
}

TEST(MergeEqual, KeepsEverySumWhetherPartsShareAllSomeOrNoKeys) {
  struct Item {
    uint64_t key;
    uint64_t count;
  };
  for (const uint64_t shift : {0, 10, 400, 1000}) {
    std::vector<Buffer<Item>> parts(20);
    std::map<uint64_t, uint64_t> expected;
    for (uint64_t part = shift == 10 ? 0 : 1; part < parts.size(); ++part)
      for (uint64_t key = part * shift; key < part * shift + 1000; ++key)
        expected[key] += parts[part].emplace_back(Item{key, part + 1}).count;
    std::map<uint64_t, uint64_t> merged;
    with_jobs(2, [&] {
      for (const Item& item : merge_equal(
               parts, [](const Item& each) { return hash_combine(0, each.key / 2); },
               [](const Item& left, const Item& right) { return left.key == right.key; },
               [](Item& sum, const Item& each) { sum.count += each.count; }))
        EXPECT_TRUE(merged.emplace(item.key, item.count).second);
    });
    EXPECT_EQ(merged, expected);
  }
}

TEST(OrderByWords, IsAStableLexicographicSortEvenWithLongCommonStarts) {
  // Each is a start of one of a few long texts, with a short tail.
  std::vector<std::string> texts;
  for (uint64_t index = 0; index < 20'000; ++index) {
    const uint64_t dice = hash_combine(1, index);
    texts.push_back(std::string(dice % 60, static_cast<char>(dice / 60 % 3 * 127)) +
                    fmt::to_string(dice >> 56).substr(dice / 1000 % 2));
  }
  Buffer<uint32_t> expected = tabulate<uint32_t>(texts.size(), std::identity{});
  std::ranges::stable_sort(expected, {}, [&](uint32_t index) { return std::string_view(texts[index]); });
  EXPECT_EQ(order_by_words(texts.size(), [&](size_t index) { return TextKey{texts[index]}; }), expected);
}

TEST(OrderByWords, TellsAKeyThatHasEndedFromOneThatGoesOnWithZeros) {
  // Mostly zeros, with neighbours that start alike, and some longer than the words that are listed.
  std::vector<std::vector<uint64_t>> keys(1);
  for (uint64_t index = 0; index < 20'000; ++index) {
    const uint64_t dice = hash_combine(2, index);
    std::vector<uint64_t> key = dice % 4 == 0 ? std::vector<uint64_t>() : keys.back();
    key.resize(dice / 4 % 100);
    if (!key.empty() && dice / 400 % 2 == 0) key[dice / 800 % key.size()] = dice >> 62;
    keys.push_back(std::move(key));
  }
  Buffer<uint32_t> expected = tabulate<uint32_t>(keys.size(), std::identity{});
  std::ranges::stable_sort(expected, {}, [&](uint32_t index) -> const auto& { return keys[index]; });
  EXPECT_EQ(order_by_words(keys.size(), [&](size_t index) { return std::span(keys[index]); }), expected);
}

TEST(DirectCache, GrowsForKeysThatComeBackAndNotForOthers) {
  const auto misses_of_last_pass = [](DirectCache<uint64_t, 15>& cache, uint64_t passes) {
    size_t misses = 0;
    for (uint64_t index = 0; index < passes * 3000; ++index) {
      if (index % 3000 == 0) misses = 0;
      const uint64_t key = hash_combine(0, index % 3000);
      EXPECT_EQ(cache.get(1, key, [&] { return ++misses, ~key; }), ~key);
    }
    return misses;
  };
  DirectCache<uint64_t, 15> cache;
  for (uint64_t index = 0; index < 100'000; ++index) cache.put(1, hash_combine(1, index), 0);
  EXPECT_GT(misses_of_last_pass(cache, 1), 2900U);
  EXPECT_EQ(cache.table().shift, 64U - 9);
  EXPECT_LT(misses_of_last_pass(cache, 12), 600U);
}

TEST(Interner, GivesEqualValuesOneIdWhileThreadsMakeItGrow) {
  constexpr size_t distinct = 10'000;
  StringTable strings;
  with_jobs(4, [&] {
    const auto ids = tabulate<StringId>(
        4 * distinct, [&](size_t index) { return strings.intern(fmt::to_string(index % distinct)); });
    for (size_t index = 0; index < ids.size(); ++index) {
      ASSERT_EQ(ids[index], ids[index % distinct]);
      ASSERT_EQ(strings[ids[index]], fmt::to_string(index % distinct));
    }
  });
}

TEST(Lazy, IsClaimedByOneThreadAndMadeOnce) {
  Lazy<size_t> claimed_first;
  Lazy<size_t> used_first;
  std::atomic<size_t> claims{0};
  std::atomic<size_t> makings{0};
  const auto make = [&] { return std::make_unique<size_t>(++makings); };
  with_jobs(4, [&] {
    for_each_index(64, 1, [&](size_t) {
      claims += claimed_first.claim() ? 1 : 0;
      EXPECT_EQ(claimed_first.get(make), 1U);
    });
    EXPECT_EQ(used_first.get(make), 2U);
  });
  EXPECT_EQ(claims, 1U);
  EXPECT_FALSE(used_first.claim());
}

TEST(Text, StaysTextInATerminalACellAndAPage) {
  EXPECT_EQ(printable("a long name \x1b[2J\nb\xff"), "a long name \\x1b[2J\\nb\\xff");
  EXPECT_EQ(printable("nine bytes\x7f"), "nine bytes\\x7f");
  EXPECT_EQ(printable("caf\xc3\xa9"), "caf\xc3\xa9");
  EXPECT_EQ(printable("\xc3\xa9\"\\\"\\\\\n"), "\xc3\xa9\"\\\"\\\\\\n");
  EXPECT_EQ(printable("cut\xe2\x82"), "cut\\xe2\\x82");
  EXPECT_EQ(escape_markup("<b a=\"&\">"), "&lt;b a=&quot;&amp;&quot;&gt;");
  std::string text;
  append_csv(text, "=f(\"a\",1)");
  append_json(text += ' ', "</script>\xff");
  EXPECT_EQ(text, R"x("'=f(""a"",1)" "\u003c/script>\ufffd")x");
}

using Files = Fixture;

TEST_F(Files, AnAtomicFileAppearsWholeOrNotAtAll) {
  const std::string target = save("folder/result", "old");
  AtomicFile(target).write("half");
  EXPECT_EQ(read_file(target), "old");
  write_file(target, "new");
  EXPECT_EQ(read_file(target), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path("folder")), {}), 1);
}

TEST_F(Files, AreWrittenThroughALinkThatLeadsNowhereYet) {
  std::filesystem::create_symlink("target", path("link"));
  write_file(path("link"), "new");
  EXPECT_EQ(read_file(path("target")), "new");
  std::filesystem::create_symlink("loop", path("loop"));
  EXPECT_THROW(write_file(path("loop"), "new"), Error);
}

TEST(NestedRanges, GiveTheLastRangeThatHoldsAPoint) {
  check_property(100, [] {
    using Ranges = NestedRanges<int>;
    Buffer<Ranges::Range> ranges;
    const auto longest = pick<uint64_t>(1, 200);
    for (int count = pick(0, 80); count > 0; --count) {
      const auto start = pick<uint64_t>(5, 200);
      ranges.push_back({start, start + pick<uint64_t>(0, longest), count});
    }
    std::ranges::sort(ranges, {},
                      [](const Ranges::Range& range) { return std::pair(range.start, ~range.end); });
    const Ranges index(ranges);
    for (uint64_t point = 0; point < 410; ++point) {
      int expected = 0;
      for (const Ranges::Range& range : ranges)
        if (range.start <= point && point < range.end) expected = range.value;
      const Ranges::Range* found = index.find(point);
      RC_ASSERT((found ? found->value : 0) == expected);
    }
  });
}

}  // namespace
}  // namespace perfmill::testing
