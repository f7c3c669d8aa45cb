// Recordings whose records are not in the order in which they happened.
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Disorder : public Fixture {
 protected:
  static RecordedEvent leader_with(AttrFlag flag) {
    RecordedEvent leader = event("cycles", basic_fields | PERF_SAMPLE_READ, {10});
    leader.attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    leader.attr.set(flag);
    return leader;
  }

  static void read_counter(RecordingBuilder& recording, int tid, uint64_t time, uint64_t value) {
    const std::vector<uint64_t> counters{value, 10};
    Sample sample = RecordingBuilder::at(tid, time, 0x10);
    sample.counters = words(counters);
    recording.records.sample(sample);
  }

  static void release_until(RecordingBuilder& recording, uint64_t time) {
    recording.comm(99, "bystander", time);
    recording.round();
    recording.round();
  }
};

TEST_F(Disorder, LateRecordsKeepTheOrderOfTheirOwnTimes) {
  RecordingBuilder recording;
  recording.comm(1, "parent");
  release_until(recording, 100);
  recording.sample(2, 40, 0x1010, 1);
  recording.map(2, 0x1000, 0x1000, "/missing/child", 30);
  recording.sample(2, 15, 0x1010, 10);
  recording.exec(2, "child", 20);
  recording.fork(2, 2, 1, 1, 10);
  recording.sample(2, 200, 0x1010, 100);
  EXPECT_EQ(sums(save(recording), "comm,dso"), (Sums{{"child child", 101}, {"parent null", 10}}));
}

TEST_F(Disorder, AnExecHidesNoMapsFromSamplesThatMayBeOlder) {
  for (const uint64_t fields : {basic_fields, basic_fields & ~uint64_t{PERF_SAMPLE_TIME}}) {
    RecordingBuilder recording({event("cycles", fields)});
    recording.map(1, 0x1000, 0x1000, "/missing/old");
    recording.exec(1, "new", 50);
    release_until(recording, 100);
    recording.sample(1, 40, 0x1010);
    EXPECT_EQ(sums(save(recording), "dso"), (Sums{{"old", 1}}));
  }
}

TEST_F(Disorder, AnExecWhoseForkWasLostLeavesTheTidsLastProcessAlone) {
  RecordingBuilder recording;
  recording.map(1, 0x1000, 0x1000, "/missing/app");
  recording.fork(1, 2, 1, 1, 10);
  recording.exec(2, "other", 20);
  recording.map(2, 0x1000, 0x1000, "/missing/other", 30);
  recording.sample(1, 40, 0x1010, 1);
  recording.sample(2, 40, 0x1010, 10);
  EXPECT_EQ(sums(save(recording), "dso"), (Sums{{"app", 1}, {"other", 10}}));
}

// As from perf record --overwrite, with two dumps of its buffer.
TEST_F(Disorder, CountersThatWereWrittenBackwardsGiveTheirDifferencesInTime) {
  RecordingBuilder recording({leader_with(AttrFlag::write_backward)});
  constexpr uint64_t per_dump = 40'000;
  for (const uint64_t newest : {per_dump, 2 * per_dump}) {
    for (uint64_t time = newest; time > newest - per_dump; --time)
      read_counter(recording, time % 2 == 0 ? 1 : 2, time, time / 2 * 10 + time % 2 * 3);
    recording.round();
  }
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{":1", 7 * per_dump}, {":2", 3 * per_dump}}));
}

TEST_F(Disorder, AReusedTidsOwnCountersStartFromZero) {
  RecordingBuilder recording({leader_with(AttrFlag::inherit)});
  uint64_t time = 0;
  for (const auto& [name, first] : {std::pair("first", 50U), {"lower", 20U}, {"higher", 90U}}) {
    recording.fork(2, 2, 1, 1, ++time);
    recording.exec(2, name, ++time);
    read_counter(recording, 2, ++time, first);
    read_counter(recording, 2, ++time, first + 5);
  }
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{"first", 55}, {"lower", 25}, {"higher", 95}}));
}

TEST_F(Disorder, ALateForkStartsNoCountersAgain) {
  RecordingBuilder recording({leader_with(AttrFlag::inherit)});
  read_counter(recording, 2, 20, 1000);
  release_until(recording, 100);
  recording.fork(2, 2, 1, 1, 10);
  read_counter(recording, 2, 200, 3000);
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{":2", 3000}}));
}

TEST_F(Disorder, ADeferredChainIsNamedByTheProgramThatItsThreadReturnsTo) {
  for (const size_t samples_between : {0, 60'000}) {
    RecordedEvent cycles = event("cycles", stack_fields);
    cycles.attr.set(AttrFlag::defer_callchain);
    RecordingBuilder recording({cycles});
    recording.map(1, 0x1000, 0x1000, "/missing/old");
    const uint64_t cookie = 7;
    const std::vector<uint64_t> frames{PERF_CONTEXT_KERNEL, kernel_base, chain_marker_deferred, cookie};
    Sample sample = RecordingBuilder::at(1, 10, kernel_base);
    sample.callchain = words(frames);
    recording.records.sample(sample);
    for (size_t count = 0; count < samples_between; ++count) recording.stack(2, 15, {0x10});
    recording.exec(1, "app", 20);
    recording.map(1, 0x1000, 0x1000, "/missing/new", 30);
    recording.records.kernel_record(RecordType::callchain_deferred, 0,
                                    recording.records.body().put(cookie, uint64_t{1}, uint64_t{0x1010}),
                                    Tid{1}, Timestamp{40});
    recording.map(1, 0x1000, 0x1000, "/missing/later", 50);
    EXPECT_EQ(folded(save(recording), {"--tid", "1"}), (Sums{{"app;[new];[unknown]", 1}}));
  }
}

}  // namespace
}  // namespace perfmill::testing
