// Decoding, lookup by time under a concurrent writer, and STAT records.
#include <benchmark/benchmark.h>

#include <thread>

#include "bench/generator.h"
#include "core/format/writer.h"
#include "core/machine/machine.h"
#include "pipeline/flow.h"
#include "stages/decode.h"
#include "stages/read.h"

namespace perfmill::bench {
namespace {

void decode_chunks(benchmark::State& state) {
  const RecordingShape shape{.samples = 500'000, .depth = static_cast<uint32_t>(state.range(0))};
  const File file = File::temporary();
  generate_recording(shape, file);
  Recording recording = open_mapped_recording(std::make_shared<MappedFile>(file), 0);
  Session session({});
  DsoLease dsos(session.dsos, session.tuning.symbol_budget);
  const Plan plan;
  StageContext context{recording.metadata,
                       EventIndex(recording.metadata),
                       plan,
                       {.shards = 16, .waiting_budget = SIZE_MAX},
                       *session.dictionary,
                       dsos};
  for ([[maybe_unused]] const auto iteration : state) {
    ChunkReader reader(recording, context, 1);
    while (const ChunkPtr chunk = reader.next()) decode_from_guess(*chunk, context);
  }
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(shape.samples));
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(recording.metadata.data_size));
}
BENCHMARK(decode_chunks)->ArgName("depth")->Arg(0)->Arg(20)->Arg(100)->Unit(benchmark::kMillisecond);

// A shard's lookup of a thread and its maps, while track forks and renames as fast as it can.
void look_up_under_writer(benchmark::State& state) {
  constexpr int32_t tids = 10'000;
  VersionCounter versions;
  Machine machine(static_cast<size_t>(state.range(0)), versions);
  std::atomic<uint64_t> now{1};
  const auto write_one = [&] {
    const Moment moment{Timestamp{now.load()}};
    const Pid pid{1 + static_cast<int32_t>(now % tids)};
    machine.fork({pid, main_thread_of(pid), Pid{0}, Tid{0}}, moment);
    machine.add_map(pid, main_thread_of(pid), {Address{0}, Address{4096}}, moment);
    constexpr uint64_t forks_per_round = 1000;
    if (now % forks_per_round == 0)
      machine.publish(Timestamp{now - std::min<uint64_t>(now, uint64_t{8} * tids)});
    ++now;
  };
  while (now <= uint64_t{2} * tids) write_one();
  const std::jthread writer([&](const std::stop_token& stop) {
    while (state.range(1) != 0 && !stop.stop_requested()) write_one();
  });
  uint64_t dice = 1;
  for ([[maybe_unused]] const auto iteration : state) {
    dice = hash_combine(dice, 1);
    const Pid pid{1 + static_cast<int32_t>(dice % tids)};
    benchmark::DoNotOptimize(
        machine.view(pid, main_thread_of(pid), {Timestamp{now - 1 - (dice >> 32) % tids}}).thread);
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(look_up_under_writer)
    ->ArgNames({"partitions", "writer"})
    ->ArgsProduct({{1, 16, 256}, {0, 1}})
    ->UseRealTime();

// 256 CPUs x 100 cgroups x 4 events x 100 intervals, through the whole flow graph.
void read_stat_records(benchmark::State& state) {
  constexpr uint64_t cpus = 256;
  constexpr uint64_t intervals = 100;
  Metadata metadata{.command_line = {"perf", "stat", "record", "--for-each-cgroup", ".*"}};
  for (uint64_t event = 0; event < 400; ++event) {
    RecordedEvent& added = metadata.events.emplace_back(
        RecordedEvent{.attr = {.config = event % 4, .sample_type = PERF_SAMPLE_IDENTIFIER}});
    for (uint64_t cpu = 0; cpu < cpus; ++cpu) added.ids.push_back(1 + event * cpus + cpu);
  }
  for (const Feature feature : {Feature::stat, Feature::command_line}) metadata.features.set(raw(feature));
  RecordWriter out(metadata);
  out.record(RecordType::stat_config, 0, out.body().put(uint64_t{1}, uint64_t{1}, uint64_t{1000}).bytes);
  for (uint64_t interval = 1; interval <= intervals; ++interval) {
    for (uint64_t id = 1; id <= metadata.events.size() * cpus; ++id)
      out.record(RecordType::stat, 0,
                 out.body()
                     .put(id, static_cast<int32_t>((id - 1) % cpus), 0, interval * id, interval * 1000,
                          interval * 900)
                     .bytes);
    out.record(RecordType::stat_round, 0, out.body().put(uint64_t{0}, interval * 1'000'000'000).bytes);
  }
  const File file = File::temporary();
  file.write(file_prologue(metadata, out.bytes().size()));
  file.write(out.bytes());
  file.write(file_epilogue(metadata, out.bytes().size()));

  for ([[maybe_unused]] const auto iteration : state) {
    Session session({});
    session.tuning.shards = worker_count();
    Recording recording = open_mapped_recording(std::make_shared<MappedFile>(file), 0);
    if (read_recording(recording, {.samples = false, .counts = true}, session, session.dictionary)
            .inputs.front()
            .shadow_stats.counts.size() != intervals * metadata.events.size())
      state.SkipWithError("counts are missing");
  }
  state.SetItemsProcessed(state.iterations() *
                          static_cast<int64_t>(intervals * metadata.events.size() * cpus));
}
BENCHMARK(read_stat_records)->Iterations(5)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace perfmill::bench
