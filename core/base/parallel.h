// Parallel loops. All go through here, so that --timings can tell parallel work from serial.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/prefetch.h"

namespace perfmill {

// The threads of the current arena, and this thread's index among them.
size_t worker_count();
size_t worker_index();

// Calls `body` for consecutive ranges of `block_size` indices that cover [0, count).
void for_each_block(size_t count, size_t block_size, absl::FunctionRef<void(size_t, size_t)> body);

template <class Body>
void for_each_index(size_t count, size_t block_size, const Body& body) {
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) body(index);
  });
}

// Makes pieces 0 to count-1 on all threads and consumes them in order, a few at a time.
void produce_in_order(size_t count, absl::FunctionRef<void(size_t, std::string&)> produce,
                      absl::FunctionRef<void(std::string_view)> consume);

// One lazily made value per worker. Start no loop while using one, except inside Once, which is
// isolated: a waiting thread may pick up another task that wants the same value.
template <class Value>
class PerWorker {
 public:
  template <class... Args>
  Value& local(Args&&... args) {
    std::unique_ptr<Value>& value = values_[worker_index()];
    if (!value) value = std::make_unique<Value>(std::forward<Args>(args)...);
    return *value;
  }

  std::vector<Value*> all() const {
    std::vector<Value*> made;
    for (const auto& value : values_)
      if (value) made.push_back(value.get());
    return made;
  }

 private:
  std::vector<std::unique_ptr<Value>> values_ = std::vector<std::unique_ptr<Value>>(worker_count());
};

// A vector whose elements start uninitialised, so that no single thread has to touch them all.
template <class Value>
struct UninitializedAllocator : std::allocator<Value> {
  template <class Other>
  struct rebind {  // NOLINT(readability-identifier-naming): the standard names it
    using other = UninitializedAllocator<Other>;
  };
  template <class Other>
    requires std::is_trivially_copyable_v<Other>
  void construct(Other* /*place*/) {}
};
template <class Value>
using Buffer = std::vector<Value, UninitializedAllocator<Value>>;

template <class Value, class Make>
Buffer<Value> tabulate(size_t count, const Make& make) {
  Buffer<Value> values(count);
  for_each_index(count, 4096, [&](size_t index) { values[index] = make(index); });
  return values;
}

// Items dealt into buckets, in their first order within each.
template <class Item>
struct Buckets {
  Buffer<Item> items;
  std::vector<size_t> starts;  // one more than there are buckets

  size_t size() const { return starts.size() - 1; }
  std::span<Item> operator[](size_t bucket) {
    return {items.data() + starts[bucket], starts[bucket + 1] - starts[bucket]};
  }
};

// Deals make(i) into bucket_of(i), for each i below `count`. A bucket past the last drops the item.
template <class Item, class BucketOf, class Make>
Buckets<Item> deal(size_t count, size_t bucket_count, const BucketOf& bucket_of, const Make& make) {
  const size_t block_size = std::max<size_t>(count / (8 * worker_count()) + 1, 4096);
  const size_t block_count = (count + block_size - 1) / block_size;
  std::vector<std::vector<size_t>> places(block_count);
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    std::vector<size_t> sizes(bucket_count + 1);
    for (size_t index = begin; index < end; ++index) ++sizes[bucket_of(index)];
    places[begin / block_size] = std::move(sizes);
  });

  Buckets<Item> buckets{{}, {0}};
  size_t total = 0;
  for (size_t bucket = 0; bucket < bucket_count; ++bucket) {
    for (std::vector<size_t>& place : places) total += std::exchange(place[bucket], total);
    buckets.starts.push_back(total);
  }
  buckets.items.resize(total);
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    std::vector<size_t>& place = places[begin / block_size];
    for (size_t index = begin; index < end; ++index)
      if (const size_t bucket = bucket_of(index); bucket < bucket_count)
        buckets.items[place[bucket]++] = make(index);
  });
  return buckets;
}

// make(i) for each i below `count` that `wanted` accepts, in order.
template <class Item, class Wanted, class Make>
Buffer<Item> gather(size_t count, const Wanted& wanted, const Make& make) {
  const auto bucket_of = [&](size_t index) -> size_t { return wanted(index) ? 0 : 1; };
  return deal<Item>(count, 1, bucket_of, make).items;
}

// A sample sort. tbb::parallel_sort makes its first splits on one thread, which caps its speed-up.
template <class Item, class Less>
void sort_in_parallel(Buffer<Item>& items, const Less& less) {
  constexpr size_t items_per_bucket = 4096;
  constexpr size_t oversampling = 8;
  const size_t bucket_count = std::min<size_t>(items.size() / items_per_bucket, 512);
  if (bucket_count < 2) return std::sort(items.begin(), items.end(), less);

  std::vector<Item> sample(bucket_count * oversampling);
  for (size_t index = 0; index < sample.size(); ++index)
    sample[index] = items[index * items.size() / sample.size()];
  std::sort(sample.begin(), sample.end(), less);
  std::vector<Item> splitters;
  for (size_t bucket = 1; bucket < bucket_count; ++bucket) splitters.push_back(sample[bucket * oversampling]);

  const auto bucket_of = tabulate<uint16_t>(items.size(), [&](size_t index) {
    return std::upper_bound(splitters.begin(), splitters.end(), items[index], less) - splitters.begin();
  });
  Buckets<Item> buckets = deal<Item>(
      items.size(), bucket_count, [&](size_t index) { return bucket_of[index]; },
      [&](size_t index) { return items[index]; });
  for_each_index(bucket_count, 1,
                 [&](size_t bucket) { std::sort(buckets[bucket].begin(), buckets[bucket].end(), less); });
  items = std::move(buckets.items);
}

}  // namespace perfmill
