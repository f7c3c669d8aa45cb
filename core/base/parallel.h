// Parallel loops. All within a stage go through here, so that --timings can tell parallel work from serial.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/buffer.h"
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

// While this thread waits for a loop in `work`, it takes up no other task, which might be a long one.
void isolated(absl::FunctionRef<void()> work);

// Calls `make` for 0 to count-1, up to `width` side by side, and then `use` for each in order.
void make_and_use_in_order(size_t count, size_t width, absl::FunctionRef<void(size_t)> make,
                           absl::FunctionRef<void(size_t)> use);

// Makes pieces 0 to count-1 on all threads and consumes them in order, a few at a time.
void produce_in_order(size_t count, absl::FunctionRef<void(size_t, std::string&)> produce,
                      absl::FunctionRef<void(std::string_view)> consume);

// The same for lines, `lines_per_piece` to a piece.
template <class AppendLine>
void produce_lines_in_order(size_t count, size_t lines_per_piece, const AppendLine& append_line,
                            absl::FunctionRef<void(std::string_view)> consume) {
  const auto produce = [&](size_t piece, std::string& text) {
    const size_t end = std::min(count, (piece + 1) * lines_per_piece);
    for (size_t line = piece * lines_per_piece; line < end; ++line) append_line(line, text);
  };
  produce_in_order((count + lines_per_piece - 1) / lines_per_piece, produce, consume);
}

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

template <class Value, class Make>
Buffer<Value> tabulate(size_t count, const Make& make) {
  Buffer<Value> values(count);
  for_each_index(count, std::clamp<size_t>(count / 16, 1024, 4096),
                 [&](size_t index) { values[index] = make(index); });
  return values;
}

template <class Item>
Buffer<Item> joined(std::vector<Buffer<Item>> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  std::vector<size_t> starts{0};
  for (const Buffer<Item>& part : parts) starts.push_back(starts.back() + part.size());
  Buffer<Item> items(starts.back());
  for_each_block(items.size(), 16384, [&](size_t begin, size_t end) {
    auto part = static_cast<size_t>(std::ranges::upper_bound(starts, begin) - starts.begin() - 1);
    for (; begin < end; begin = starts[++part])
      std::copy_n(parts[part].data() + (begin - starts[part]), std::min(end, starts[part + 1]) - begin,
                  items.data() + begin);
  });
  return items;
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

// Deals make(i) into bucket_of(i), for each i below `count`.
template <class Item, class BucketOf, class Make>
Buckets<Item> deal(size_t count, size_t bucket_count, const BucketOf& bucket_of, const Make& make) {
  const size_t block_size = std::max<size_t>(count / (8 * worker_count()) + 1, 4096);
  const size_t block_count = (count + block_size - 1) / block_size;
  std::vector<std::vector<size_t>> places(block_count);
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    std::vector<size_t> sizes(bucket_count);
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
    for (size_t index = begin; index < end; ++index) buckets.items[place[bucket_of(index)]++] = make(index);
  });
  return buckets;
}

// What fill(begin, end, items) appends for consecutive ranges that cover [0, count), in order.
template <class Item, class Fill>
Buffer<Item> gather_blocks(size_t count, const Fill& fill) {
  constexpr size_t block_size = 8192;
  std::vector<Buffer<Item>> blocks(count / block_size + 1);
  for_each_block(count, block_size, [&](size_t begin, size_t end) {
    Buffer<Item> block;
    block.reserve(end - begin);
    fill(begin, end, block);
    if (2 * block.size() < block.capacity()) block.shrink_to_fit();
    blocks[begin / block_size] = std::move(block);
  });
  return joined(std::move(blocks));
}

// make(i) for each i below `count` that `wanted` accepts, in order.
template <class Item, class Wanted, class Make>
Buffer<Item> gather(size_t count, const Wanted& wanted, const Make& make) {
  return gather_blocks<Item>(count, [&](size_t begin, size_t end, Buffer<Item>& items) {
    items.resize(end - begin);
    size_t size = 0;
    for (size_t index = begin; index < end; ++index)
      if (wanted(index)) items[size++] = make(index);
    items.resize(size);
  });
}

}  // namespace perfmill
