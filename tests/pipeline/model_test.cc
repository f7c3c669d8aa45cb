// The pipeline against the sequential model, on random histories.
#include <oneapi/tbb/global_control.h>

#include <random>
#include <thread>

#include "core/base/text.h"
#include "pipeline/analyze.h"
#include "pipeline/resources.h"
#include "tests/support/fixture.h"
#include "tests/support/property.h"
#include "tests/support/sequential_model.h"
#include "tests/support/stat_builder.h"

namespace perfmill::testing {
namespace {

// Few tids and times, so that reuse, ties and late records are common.
std::vector<Step> random_history() {
  using enum Step::Kind;
  std::vector<Step> steps(pick<size_t>(1, 250));
  uint64_t clock = 1;
  for (Step& step : steps) {
    step.kind = *rc::gen::weightedElement<Step::Kind>(
        {{12, sample}, {2, comm}, {1, exec}, {3, fork}, {1, exit}, {5, map}, {1, round}});
    clock += pick<uint64_t>(0, 2);
    step.time = pick(0, 30) == 0 ? 0 : clock - std::min(clock - 1, pick<uint64_t>(0, 25));
    const auto pick_task = [](int& pid, int& tid) {
      pid = pick(1, 4);
      tid = pick(0, 2) == 0 ? pick(1, 8) : pid;
    };
    pick_task(step.pid, step.tid);
    pick_task(step.parent_pid, step.parent_tid);
    step.address = 0x1000 + 0x100 * pick<uint64_t>(0, 12);
    step.size = 0x100 * pick<uint64_t>(1, 5);
    step.name = fmt::format("n{}", pick(0, 5));
  }
  return steps;
}

// A payload that is itself a run of well-formed records, to tempt a chunk's guess.
std::string decoy_records(const Metadata& metadata, size_t count) {
  RecordWriter decoys(metadata);
  Sample sample = RecordingBuilder::at(99, 1, 0x1000, 1000);
  sample.raw = "1234";
  for (size_t index = 0; index < count; ++index) decoys.sample(sample);
  return "1234" + decoys.bytes();
}

void write_steps(const std::vector<Step>& steps, RecordingBuilder& recording) {
  for (const Step& step : steps) {
    const auto [pid, tid, time] = std::tuple(Pid{step.pid}, Tid{step.tid}, Timestamp{step.time});
    const ForkRecord task{pid, tid, Pid{step.parent_pid}, Tid{step.parent_tid}};
    const std::string payload = decoy_records(recording.metadata, step.size % 0x300 == 0 ? 7 : 0);
    const std::string path = "/missing/" + step.name;
    switch (step.kind) {
      case Step::Kind::sample:
        recording.records.sample({.mode = CpuMode::user,
                                  .ip = Address{step.address},
                                  .pid = pid,
                                  .tid = tid,
                                  .time = time,
                                  .period = step.size,
                                  .raw = payload});
        break;
      case Step::Kind::comm:
      case Step::Kind::exec:
        recording.records.comm({pid, tid, step.name, step.kind == Step::Kind::exec}, time);
        break;
      case Step::Kind::fork: recording.records.fork(task, time); break;
      case Step::Kind::exit: recording.records.exit(task, time); break;
      case Step::Kind::map:
        recording.records.mmap(
            {.pid = pid, .tid = tid, .start = Address{step.address}, .length = step.size, .path = path},
            time);
        break;
      case Step::Kind::round: recording.round(); break;
    }
  }
}

Sums through_pipeline(const std::string& file, size_t jobs, const Tuning& tuning, bool with_delays) {
  Sums sums;
  with_jobs(jobs, [&] {
    Session session({});
    session.tuning = tuning;
    std::atomic<uint64_t> steps{0};
    if (with_delays)
      session.before_step = [&](Stage) {
        if (const uint64_t dice = hash_combine(jobs, ++steps); dice % 8 == 0)
          std::this_thread::sleep_for(std::chrono::microseconds(dice >> 56));
      };
    Input input(file);
    const Profile profile = analyze(input,
                                    {.fields = {Field::comm, Field::tid},
                                     .own_frame = {FrameDetail::symbols | FrameDetail::unresolved_offsets}},
                                    session);
    EXPECT_THAT(profile.inputs.front().damage, ElementsAre());
    for (const Row* row : profile.rows()) {
      const Frame& frame = profile.frame(row->own_frame());
      const std::string key = fmt::format(
          "{} {} {} {:#x}", profile.text(static_cast<StringId>(profile.field(*row, Field::comm))),
          profile.field(*row, Field::tid), profile.dictionary->dso_name(frame), raw(frame.offset));
      EXPECT_TRUE(sums.emplace(key, row->period).second) << "merge left two rows for " << key;
    }
  });
  return sums;
}

using Pipeline = Fixture;

TEST_F(Pipeline, AgreesWithTheSequentialModelAtAnyChunkSizeJobCountAndShardCount) {
  check_property(250, [&] {
    const std::vector<Step> steps = random_history();
    const bool is_timed = pick(0, 4) != 0;
    const uint64_t fields = (basic_fields | PERF_SAMPLE_RAW) & ~(is_timed ? 0 : uint64_t{PERF_SAMPLE_TIME});
    RecordingBuilder recording({event("cycles", fields)},
                               pick(0, 5) == 0 ? std::endian::big : std::endian::little);
    write_steps(steps, recording);
    const int container = pick(0, 5);
    const std::string bytes =
        container == 0
            ? recording.pipe()
            : (container == 1 ? recording.compressed_file(pick<size_t>(20, 900)) : recording.file());
    const Tuning tuning{pick<size_t>(1, 9), pick<size_t>(24, 3000), pick<size_t>(1, 8),
                        pick(0, 2) == 0 ? pick<size_t>(0, 4000) : size_t{1} << 20};
    RC_ASSERT(through_pipeline(save("perf.data", bytes), pick<size_t>(1, 4), tuning, pick(0, 3) == 0) ==
              replay(steps, is_timed));
  });
}

// A sample's period is its number, and a chain's length tells which it is.
TEST_F(Pipeline, JoinsDeferredChainsWhereverTheChunksAreCut) {
  check_property(60, [&] {
    RecordedEvent cycles = event("cycles", stack_fields);
    cycles.attr.set(AttrFlag::defer_callchain);
    RecordingBuilder recording({cycles});
    using Key = std::pair<int, uint64_t>;
    using Order = std::array<uint64_t, 4>;  // when it counts, the round if it is late, its time and step
    std::map<Key, std::map<Order, uint64_t>> chains;  // with their lengths
    std::vector<std::pair<Key, Order>> samples;
    uint64_t latest = 0, latest_at_last_round = 0, released = 0;
    for (uint64_t step = 1, round = 0; step <= 100; ++step) {
      // Keys come again, soon or much later.
      const Key key{pick(1, 2), (step / 10 + pick<uint64_t>(0, 3)) % 6};
      // Out of order, at times by more than rounds allow.
      const uint64_t time = 10 * round + pick<uint64_t>(1, 40);
      const Order order{std::max(time, released), time <= released ? round : 0, time, step};
      latest = std::max(latest, time);
      if (pick(0, 2) > 0) {
        const std::vector<uint64_t> frames{PERF_CONTEXT_KERNEL, kernel_base, chain_marker_deferred,
                                           key.second};
        Sample sample = RecordingBuilder::at(key.first, time, kernel_base, samples.size() + 1);
        sample.callchain = words(frames);
        recording.records.sample(sample);
        samples.emplace_back(key, order);
      } else {
        const uint64_t length = chains[key][order] = step;
        ByteWriter body = recording.records.body().put(key.second, length);
        for (uint64_t frame = 1; frame <= length; ++frame) body.put(frame);
        recording.records.kernel_record(RecordType::callchain_deferred, 0, body, Tid{key.first},
                                        Timestamp{time});
      }
      if (pick(0, 9) == 0) {
        recording.round();
        released = std::exchange(latest_at_last_round, latest);
        ++round;
      }
    }
    std::map<size_t, uint64_t> expected;
    for (uint64_t period = 1; const auto& [key, order] : samples) {
      const auto chain = chains[key].upper_bound(order);
      expected[1 + (chain == chains[key].end() ? 0 : chain->second)] += period++;
    }

    std::map<size_t, uint64_t> by_depth;
    Input input(save("perf.data", pick(0, 2) == 0 ? recording.compressed_file(500) : recording.file()));
    Session session({});
    session.tuning = {pick<size_t>(1, 3), pick<size_t>(24, 6000), pick<size_t>(1, 4), pick<size_t>(0, 8000)};
    const Profile profile = analyze(input, {.stacks = true}, session);
    for (const Row* row : profile.rows()) by_depth[row->stack().size()] += row->period;
    RC_ASSERT(by_depth == expected);
  });
}

Profile in_chunks_of(size_t chunk_size, const std::string& file, const Plan& plan) {
  Input input(file);
  Session session({});
  session.tuning.chunk_size = chunk_size;
  return analyze(input, plan, session);
}

TEST_F(Pipeline, ALateMapGetsTheBuildIdOfItsRoundWhereverTheChunksAreCut) {
  RecordingBuilder recording;
  for (const uint64_t time : {50, 60}) {
    recording.sample(1, time, 0x10);
    recording.round();
  }
  recording.map(1, 0x1000, 0x1000, "/missing/app", 20);
  for (int count = 0; count < 10; ++count) recording.sample(1, 30, 0x1010);
  const std::string build_id(20, '\x11');
  recording.records.record(
      RecordType::build_id, PERF_RECORD_MISC_USER,
      recording.records.body().put(Pid{-1}).put_text(build_id).put_text("/missing/app").bytes);
  recording.round();
  const std::string file = save(recording);
  for (size_t chunk_size = 64; chunk_size < 1500; chunk_size += 24) {
    const Profile profile = in_chunks_of(chunk_size, file, {.own_frame = {FrameDetail::symbols}});
    Sums by_build_id;
    for (const Row* row : profile.rows()) {
      const DsoInfo& dso = profile.dictionary->dsos[profile.frame(row->own_frame()).dso];
      by_build_id[std::string(profile.text(dso.build_id))] += row->samples;
    }
    EXPECT_EQ(by_build_id, (Sums{{"", 2}, {to_hex(build_id), 10}})) << chunk_size;
  }
}

TEST_F(Pipeline, PerfStatsSetUpEndsAtTheFirstCountWhereverTheChunksAreCut) {
  StatBuilder recording({"cycles"}, {"perf", "stat"});
  recording.count(0, 100);
  // It would turn intervals on, and so make the counts running totals.
  recording.records.record(RecordType::stat_config, 0,
                           recording.records.body().put(uint64_t{1}, uint64_t{1}, uint64_t{500}).bytes);
  recording.count(0, 300, 0, 2000, 2000);
  const std::string file = save(recording);
  for (size_t chunk_size = 24; chunk_size < 1500; chunk_size += 24) {
    const Profile profile = in_chunks_of(chunk_size, file, {.samples = false, .counts = true});
    const Buffer<CountRow>& counts = profile.inputs.front().shadow_stats.counts;
    ASSERT_EQ(counts.size(), 1U);
    EXPECT_EQ(counts.front().count.value, 400U) << chunk_size;
  }
}

TEST_F(Pipeline, WakesOnlyTheThreadsThatItsInputsCanKeepBusyAndThenGivesTheRestBack) {
  const auto allowed = [] {
    return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  };
  const auto allowed_while_reading = [&](size_t input_count, size_t jobs) {
    std::vector<Input> inputs;
    while (inputs.size() < input_count) inputs.emplace_back("never opened");
    std::atomic<size_t> threads{0};
    with_jobs(jobs, [&] {
      Session session({});
      session.tuning.chunks_in_flight = session.tuning.batches_in_flight = 3;
      for_each_input(inputs, session, [&](size_t) { threads = allowed(); }, [](size_t) {});
      EXPECT_EQ(allowed(), jobs);
    });
    return threads.load();
  };
  EXPECT_EQ(allowed_while_reading(1, 4), 4U);
  EXPECT_EQ(allowed_while_reading(1, 20), 6U);
  EXPECT_EQ(allowed_while_reading(3, 20), 18U);
  EXPECT_EQ(allowed_while_reading(9, 20), 20U);
}

// Repeats, and deep stacks that start alike, are resolved once. The same addresses must still follow their
// maps.
TEST_F(Pipeline, RepeatedAndDeepStacksFollowTheNamesAndMapsOfTheirTime) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    RecordingBuilder recording({event("cycles", stack_fields)}, order);
    Sums expected;
    for (uint64_t time = 1; time <= 3000; ++time) {
      const uint64_t era = (time - 1) / 1000;
      const std::string comm = era == 2 ? "renamed" : "first";
      const std::string library = era == 0 ? "old" : "new";
      if (time % 1000 == 1) recording.comm(1, comm, time);
      if (time == 1 || time == 1001) recording.map(1, 0x1000, 0x1000, "/missing/" + library, time);
      const uint64_t dice = hash_combine(0, time % 3 == 0 ? time : time % 20);
      std::vector<uint64_t> frames;
      std::string line;
      for (uint64_t place = 0, depth = 30 + dice % 4; place < depth; ++place) {
        const bool is_mapped = place < 8 ? (dice >> (8 + place) & 1) != 0 : (depth - place) % 3 == 0;
        frames.push_back((is_mapped ? 0x1000 : 0x9000) + depth - place);
        line.insert(0, is_mapped ? ";[" + library + "]" : ";[unknown]");
      }
      recording.stack(1, time, frames, time);
      expected[comm + line] += time;
    }
    EXPECT_EQ(folded(save(recording)), expected);
  }
}

TEST_F(Pipeline, AWrongGuessOfAChunksFirstRecordIsCorrected) {
  RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_RAW)});
  const std::string payload = decoy_records(recording.metadata, 40);
  for (uint64_t time = 1; time <= 20; ++time) {
    Sample sample = RecordingBuilder::at(1, time, 0x10);
    sample.raw = payload;
    recording.records.sample(sample);
  }
  EXPECT_EQ(through_pipeline(save(recording), 2, {.shards = 2, .chunk_size = 256}, false),
            (Sums{{":1 1 [unknown] 0x10", 20}}));
}

TEST_F(Pipeline, AnErrorThatOnlyAWrongGuessMeetsIsNoError) {
  RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_RAW)});
  RecordWriter overflowing(recording.metadata);
  for (int count = 0; count < 40; ++count) overflowing.record(RecordType::lost, 0, std::string(48, '\xff'));
  for (uint64_t time = 1; time <= 20; ++time) {
    Sample sample = RecordingBuilder::at(1, time, 0x10);
    sample.raw = overflowing.bytes();
    recording.records.sample(sample);
  }
  EXPECT_EQ(through_pipeline(save(recording), 2, {.shards = 2, .chunk_size = 256}, false),
            (Sums{{":1 1 [unknown] 0x10", 20}}));
}

TEST_F(Pipeline, ACompressedEndThatPerfNeverFlushedIsALossButNoDamage) {
  const auto ending_after = [&](size_t record_size) {
    RecordingBuilder recording;
    for (uint64_t time = 1; time <= 40'000; ++time) recording.sample(1, time, hash_combine(0, time) >> 16);
    const std::string packed = RecordingBuilder::compress_records(
        recording.metadata, std::exchange(recording.records.bytes(), {}), 4001, RecordType::compressed);
    std::string frame;
    for (Cursor in(packed); in.remaining() > 0; in.skip(Record::at(in, 0).size))
      frame += Record::at(in, 0).body.rest();
    recording.records.record(RecordType::compressed, 0, frame.substr(0, record_size - record_header_size));
    recording.set(Feature::compressed);
    return run({"report", "-s", "comm", "-i", save(recording)});
  };
  const Outcome full = ending_after(max_record_size);
  EXPECT_EQ(full.status, 0);
  EXPECT_THAT(full.messages, HasSubstr("did not write the end of its last compressed block"));
  EXPECT_THAT(full.out, HasSubstr("100.00%"));
  EXPECT_EQ(ending_after(max_record_size - 1000).status, 3);
}

TEST_F(Pipeline, ARoundLargerThanTheFlowLimitsDoesNotStall) {
  RecordingBuilder recording;
  for (uint64_t time = 1; time <= 5000; ++time) {
    recording.sample(1, time, 0x10);
    if (time % 2000 == 0) recording.round();
  }
  recording.comm(1, "late", 6000);
  for (const size_t jobs : {1, 3})
    EXPECT_EQ(through_pipeline(save(recording), jobs,
                               {.shards = 3, .chunk_size = 200, .waiting_budget = 1000}, false),
              (Sums{{"late 1 [unknown] 0x10", 5000}}));
}

}  // namespace
}  // namespace perfmill::testing
