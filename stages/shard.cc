#include "stages/shard.h"

#include "stages/shard_worker.h"

namespace perfmill {

SampleShards::SampleShards(StageContext& context, const Machines& machines)
    : context_(context),
      machines_(machines),
      time_ranges_(
          context.plan.time_filter.ranges({context.metadata.first_sample, context.metadata.last_sample})),
      hists_(context.tuning.shards) {}

SampleShards::~SampleShards() = default;

void SampleShards::add_batch(const Chunk& chunk, ShardRange shards) {
  auto worker =
      workers_.borrow([&] { return std::make_unique<ShardWorker>(context_, machines_, time_ranges_); });
  try {
    worker->begin_batch(chunk,
                        std::span(chunk.work->samples).subspan(shards.begin, shards.end - shards.begin));
    for (size_t shard = shards.begin; shard < shards.end; ++shard)
      if (const ShardSamples& samples = chunk.work->samples[shard]; !samples.offsets.empty())
        worker->add_samples(samples, *hists_[shard].borrow([] { return std::make_unique<Hist>(); }));
  } catch (...) {
    // It has half-made rows, so no batch that starts before the graph stops may get it.
    std::ignore = worker.release();
    throw;
  }
  worker->end_batch();
}

std::vector<RowStore> SampleShards::take_rows() {
  std::vector<RowStore> stores;
  for (Pool<Hist>& pool : hists_)
    for (const std::unique_ptr<Hist>& hist : pool.take_all()) stores.push_back(std::move(*hist).take_rows());
  bool names_late = context_.plan.fields.has(Field::cgroup);
  for (const std::unique_ptr<ShardWorker>& worker : workers_.take_all()) {
    stores.push_back(worker->take_repeats());
    names_late |= worker->threads().has_met_unnamed();
    std::ranges::transform(unwind_ends_, worker->stacks().unwind_ends(), unwind_ends_.begin(), std::plus{});
  }
  const std::vector<Field> fields = context_.plan.fields.list();
  for_each_index(names_late ? stores.size() : 0, 1, [&](size_t index) {
    const Buffer<Row*>& rows = stores[index].rows;
    for_each_index(rows.size(), 16384, [&](size_t row) {
      if (row + 16 < rows.size()) prefetch_line(rows[row + 16] + 1);
      name_late(*rows[row], fields);
    });
  });
  return stores;
}

void SampleShards::name_late(Row& row, std::span<const Field> fields) const {
  StringTable& strings = context_.dictionary.strings;
  for (size_t index = 0; index < fields.size(); ++index) {
    uint64_t& value = row.fields()[index];
    if (fields[index] == Field::cgroup && value != 0) {
      const auto path = machines_.cgroup_paths.find(value);
      value = raw(path != machines_.cgroup_paths.end() ? path->second : strings.intern("unknown"));
    } else if (info_of(fields[index]).kind == FieldKind::string && (value & unnamed_life) != 0) {
      value = raw(late_name(fields[index], value, machines_.host, strings));
    }
  }
}

std::vector<ShardRange> batches_of(const Chunk& chunk) {
  constexpr size_t bytes_worth_a_task = size_t{192} << 10;
  const size_t worth_a_task = bytes_worth_a_task * chunk.work->sample_count / chunk.bytes.size();
  const auto size_of = [&](size_t shard) { return chunk.work->samples[shard].offsets.size(); };
  std::vector<ShardRange> batches;
  size_t size = worth_a_task;
  for (size_t shard = 0; shard < chunk.work->samples.size(); ++shard) {
    if (size_of(shard) == 0) continue;
    if (size >= worth_a_task) {
      batches.push_back({shard, shard});
      size = 0;
    }
    size += size_of(shard);
    ShardRange& batch = batches.back();
    batch.end = shard + 1;
    if (size_of(shard) > size_of(batch.busiest)) batch.busiest = shard;
  }
  return batches;
}

}  // namespace perfmill
