// The fourth stage: resolves samples and adds them to their shard's hists.
#pragma once

#include "core/base/pool.h"
#include "stages/context.h"
#include "stages/machines.h"

namespace perfmill {

class ShardWorker;

struct ShardRange {
  size_t begin = 0;
  size_t end = 0;
  size_t busiest = begin;
};

// A chunk's tasks. Neighbouring shards share one if they have only a few samples each.
std::vector<ShardRange> batches_of(const Chunk& chunk);

class SampleShards {
 public:
  SampleShards(StageContext& context, const Machines& machines);
  ~SampleShards();

  // Batches of one shard may run at once, each into a hist from that shard's pool, so that one
  // busy thread does not serialise the run.
  void add_batch(const Chunk& chunk, ShardRange shards);

  // When every batch is done. Names what could not be named while the recording was being read.
  std::vector<RowStore> take_rows();
  // After take_rows().
  const std::array<uint64_t, unwind_end_count>& unwind_ends() const { return unwind_ends_; }

 private:
  void name_late(Row& row, std::span<const Field> fields) const;

  StageContext& context_;
  const Machines& machines_;
  std::vector<TimeRange> time_ranges_;
  std::vector<Pool<Hist>> hists_;
  Pool<ShardWorker> workers_;
  std::array<uint64_t, unwind_end_count> unwind_ends_{};
};

}  // namespace perfmill
