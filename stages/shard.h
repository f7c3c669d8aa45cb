// The fourth stage: resolves samples and adds them to their shard's hists.
#pragma once

#include "core/base/pool.h"
#include "stages/context.h"
#include "stages/machines.h"

namespace perfmill {

class ShardWorker;

class SampleShards {
 public:
  SampleShards(StageContext& context, const Machines& machines);
  ~SampleShards();

  // Batches of one shard may run at once, each into a hist from that shard's pool, so that one
  // busy thread does not serialise the run.
  void add_batch(const Chunk& chunk, size_t shard);

  // When every batch is done. Names what could not be named while the recording was being read.
  std::vector<RowStore> take_rows();
  std::array<uint64_t, unwind_end_count> unwind_ends() const;

 private:
  void name_late(Row& row, std::span<const Field> fields) const;

  StageContext& context_;
  const Machines& machines_;
  std::vector<TimeRange> time_ranges_;
  std::vector<Pool<Hist>> hists_;
  PerWorker<ShardWorker> workers_;
};

}  // namespace perfmill
