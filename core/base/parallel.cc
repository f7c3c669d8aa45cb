#include "core/base/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include "core/base/timings.h"

namespace perfmill {

size_t worker_count() { return static_cast<size_t>(tbb::this_task_arena::max_concurrency()); }

size_t worker_index() {
  return static_cast<size_t>(std::max(tbb::this_task_arena::current_thread_index(), 0));
}

void for_each_block(size_t count, size_t block_size, absl::FunctionRef<void(size_t, size_t)> body) {
  if (count <= block_size) {
    if (count > 0) body(0, count);
    return;
  }
  const StageTimer::Account account = StageTimer::current();
  const StageTimer waiting(account, StageTimer::Role::waiting);
  // A task for each block. Blocks differ in cost, and the default would leave one thread the last few.
  tbb::parallel_for(
      size_t{0}, count, block_size,
      [&](size_t begin) {
        const StageTimer working(account, StageTimer::Role::loop_body);
        body(begin, std::min(count, begin + block_size));
      },
      tbb::simple_partitioner());
}

void isolated(absl::FunctionRef<void()> work) { tbb::this_task_arena::isolate(work); }

void make_and_use_in_order(size_t count, size_t width, absl::FunctionRef<void(size_t)> make,
                           absl::FunctionRef<void(size_t)> use) {
  size_t next = 0;
  const auto number = [&](tbb::flow_control& control) {
    if (next == count) control.stop();
    return next++;
  };
  const auto make_one = [&](size_t index) {
    make(index);
    return index;
  };
  tbb::parallel_pipeline(width, tbb::make_filter<void, size_t>(tbb::filter_mode::serial_in_order, number) &
                                    tbb::make_filter<size_t, size_t>(tbb::filter_mode::parallel, make_one) &
                                    tbb::make_filter<size_t, void>(tbb::filter_mode::serial_in_order, use));
}

void produce_in_order(size_t count, absl::FunctionRef<void(size_t, std::string&)> produce,
                      absl::FunctionRef<void(std::string_view)> consume) {
  const StageTimer::Account account = StageTimer::current();
  const StageTimer waiting(account, StageTimer::Role::waiting);
  std::vector<std::string> pieces(3 * worker_count());
  const auto make = [&](size_t index) {
    const StageTimer working(account, StageTimer::Role::loop_body);
    // Moved out, since neighbouring strings share a cache line.
    std::string piece = std::move(pieces[index % pieces.size()]);
    piece.clear();
    produce(index, piece);
    pieces[index % pieces.size()] = std::move(piece);
  };
  const auto use = [&](size_t index) {
    const StageTimer writing(account);
    consume(pieces[index % pieces.size()]);
  };
  make_and_use_in_order(count, pieces.size(), make, use);
}

}  // namespace perfmill
