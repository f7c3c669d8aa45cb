#pragma once

#include "core/stat/stat_setup.h"
#include "stages/chunk.h"
#include "stages/context.h"

namespace perfmill {

// One shard's STAT records. They are running totals, so its batches must come one at a time and in
// file order.
class CountShard {
 public:
  CountShard(StageContext& context, const StatSetup& setup) : context_(context), setup_(setup) {}

  void add_batch(const Chunk& chunk, size_t shard);
  Buffer<CountRow> take_rows() && { return std::move(table_).take_rows(); }

 private:
  // One event on one CPU or thread.
  struct Counter {
    uint64_t id;
    int32_t cpu;
    uint32_t thread;
    Reading last;
    CountKey key;
  };

  Counter& counter_for(const StatRecord& record);
  CountKey key_for(const StatRecord& record) const;

  StageContext& context_;
  const StatSetup& setup_;
  std::vector<Counter> counters_;
  HashIndex<uint32_t> index_;
  size_t next_counter_ = 0;
  CountTable table_;
};

}  // namespace perfmill
