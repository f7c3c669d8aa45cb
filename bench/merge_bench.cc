// Merge scaling, beside a serial fold and a tbb::concurrent_hash_map. bench/merge-scaling draws it.
#include "bench/merge_bench.h"

#include <absl/container/flat_hash_map.h>
#include <benchmark/benchmark.h>
#include <oneapi/tbb/concurrent_hash_map.h>

#include <cmath>

#include "core/base/timings.h"
#include "pipeline/resources.h"
#include "stages/merge.h"

namespace perfmill::bench {
namespace {

enum class Keys : uint8_t { disjoint, identical, skewed };
enum class Method : uint8_t { perfmill, serial_fold, concurrent_map };

struct MergeCase {
  Method method;
  Keys keys;
  size_t rows;  // of all shards together
  size_t shards;
  size_t threads;

  // No shard has a key twice. Skewed, a shard's first rows are in every shard, and later ones in
  // fewer and fewer, as hot functions are.
  uint64_t key(size_t shard, size_t row) const {
    const size_t per_shard = rows / shards + 1;
    const size_t variants =
        keys == Keys::identical
            ? 1
            : (keys == Keys::disjoint ? shards : 1 + 2 * shards * row * row / (per_shard * per_shard));
    return (keys == Keys::skewed ? hash_combine(shard, row) : shard) % variants * per_shard + row;
  }
  size_t rows_of(size_t shard) const { return rows / shards + (shard < rows % shards ? 1 : 0); }
  // Each shard met its keys in another order.
  size_t row_at(size_t shard, size_t place) const {
    return (place * 1'000'000'007 + hash_combine(1, shard) % rows) % rows_of(shard);
  }
};

template <size_t Depth>
struct Hists {
  using Shard = RowStore;
  using Key = Bytes;
  using Sum = Row*;

  static Shard make(const MergeCase& merge, size_t shard) {
    RowStore store;
    HistWriter scratch;
    for (size_t place = 0; place < merge.rows_of(shard); ++place) {
      const uint64_t key = merge.key(shard, merge.row_at(shard, place));
      Row& row = scratch.start(1);
      std::tie(row.period, row.samples, row.frame_count, row.fields()[0]) =
          std::tuple(1000, 1, 1 + Depth, key % 7);
      for (size_t depth = 0; depth <= Depth; ++depth)
        row.frames()[depth] = static_cast<FrameId>(key >> depth);
      store.copy(row);
    }
    return store;
  }
  static auto& items(Shard& shard) { return shard.rows; }
  static Key key(const Row* row) { return row->key(); }
  static uint64_t hash(Key key) { return hash_bytes(key); }
  static void add(Row* sum, const Row* row) { sum->absorb(*row); }
  static RowStore merge(std::vector<Shard>& shards) { return merge_rows(std::move(shards)); }
};

struct Counts {
  using Shard = Buffer<CountRow>;
  using Key = CountKey;
  using Sum = CountRow;

  static Shard make(const MergeCase& merge, size_t shard) {
    Shard rows;
    rows.reserve(merge.rows_of(shard));
    for (size_t place = 0; place < merge.rows_of(shard); ++place) {
      const auto key = static_cast<uint32_t>(merge.key(shard, merge.row_at(shard, place)));
      rows.push_back({{key >> 16, key >> 8 & 255, {.cpu = static_cast<int32_t>(key & 255)}}, {1, 1, 1, 1}});
    }
    return rows;
  }
  static auto& items(Shard& shard) { return shard; }
  static Key key(const CountRow& row) { return row.key; }
  static uint64_t hash(const Key& key) { return hash_object(key); }
  static void add(CountRow& sum, const CountRow& row) { sum.count.add(row.count); }
  static Shard merge(std::vector<Shard>& shards) { return merge_counts(std::move(shards)); }
};

// The baselines use the same hash function, and are spared freeing their result, as merge is.
template <class Table>
struct Hasher {
  using Key = typename Table::Key;
  size_t operator()(const Key& key) const { return Table::hash(key); }
  static size_t hash(const Key& key) { return Table::hash(key); }
  static bool equal(const Key& left, const Key& right) { return left == right; }
};

template <class Table>
std::shared_ptr<void> merge_by(Method method, std::vector<typename Table::Shard>& shards) {
  if (method == Method::perfmill) return std::make_shared<typename Table::Shard>(Table::merge(shards));
  if (method == Method::serial_fold) {
    const auto sums = std::make_shared<
        absl::flat_hash_map<typename Table::Key, typename Table::Sum, Hasher<Table>, std::equal_to<>>>(
        Table::items(shards[0]).size());
    for (auto& shard : shards)
      for (const auto& item : Table::items(shard))
        if (const auto [sum, is_new] = sums->try_emplace(Table::key(item), item); !is_new)
          Table::add(sum->second, item);
    return sums;
  }
  using Map =
      tbb::concurrent_hash_map<typename Table::Key, typename Table::Sum, Hasher<Table>,
                               std::allocator<std::pair<const typename Table::Key, typename Table::Sum>>>;
  const auto sums = std::make_shared<Map>(Table::items(shards[0]).size());
  for_each_index(shards.size(), 1, [&](size_t shard) {
    const auto& items = Table::items(shards[shard]);
    for_each_index(items.size(), 4096, [&](size_t index) {
      typename Map::accessor sum;
      if (!sums->insert(sum, {Table::key(items[index]), items[index]})) Table::add(sum->second, items[index]);
    });
  });
  return sums;
}

template <class Table>
void merge_tables(benchmark::State& state, const MergeCase& merge) {
  with_jobs(merge.threads, [&] {
    for ([[maybe_unused]] const auto iteration : state) {
      std::vector<typename Table::Shard> shards(merge.shards);
      for_each_index(shards.size(), 1, [&](size_t shard) { shards[shard] = Table::make(merge, shard); });
      const Timings clock;
      const std::shared_ptr<void> result = merge_by<Table>(merge.method, shards);
      state.SetIterationTime(std::chrono::duration<double>(clock.elapsed()).count());
    }
  });
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(merge.rows));
}

void register_case(const MergeCase& merge) {
  const std::string name = fmt::format(
      "{}/{}/rows:{}/shards:{}/jobs:{}", std::array{"disjoint", "identical", "skewed"}[raw(merge.keys)],
      std::array{"perfmill", "serial_fold", "concurrent_map"}[raw(merge.method)], merge.rows, merge.shards,
      merge.threads);
  for (const auto& [table, run] : {std::pair("hists", &merge_tables<Hists<0>>),
                                   {"stacks", &merge_tables<Hists<16>>},
                                   {"shadow_stats", &merge_tables<Counts>}})
    benchmark::RegisterBenchmark(fmt::format("merge/{}/{}", table, name).c_str(), run, merge)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond)
        ->Iterations(static_cast<int64_t>(std::clamp<size_t>(3'000'000 / merge.rows, 1, 50)));
}

}  // namespace

// Shards, rows and threads each vary about one middle case.
void register_merge_benchmarks() {
  const size_t cpus = available_cpus();
  for (const Keys keys : {Keys::disjoint, Keys::identical, Keys::skewed})
    for (const Method method : {Method::perfmill, Method::serial_fold, Method::concurrent_map}) {
      for (const size_t shards : {1, 2, 8, 64, 256, 1024})
        register_case({method, keys, 1'000'000, shards, cpus});
      for (const size_t rows : {10'000, 100'000, 10'000'000}) register_case({method, keys, rows, 64, cpus});
      for (size_t threads = 1; threads < cpus; threads *= 2)
        register_case({method, keys, 1'000'000, 64, threads});
    }
}

}  // namespace perfmill::bench
