#include "stages/count_shard.h"

namespace perfmill {
namespace {

// A total that fell was reset, so all of it is new.
uint64_t growth(uint64_t now, uint64_t before) { return now >= before ? now - before : now; }

Count scaled(const Reading& reading, bool scales) {
  Count count{reading.running == 0 ? 0 : reading.value, reading.enabled, reading.running, 1};
  if (scales && reading.running != 0 && reading.running < reading.enabled) {
    const double estimate = static_cast<double>(reading.value) * static_cast<double>(reading.enabled) /
                            static_cast<double>(reading.running);
    if (estimate >= 0x1p64) fail("a scaled count does not fit in 64 bits");
    count.value = static_cast<uint64_t>(estimate);
  }
  return count;
}

}  // namespace

void CountShard::add_batch(const Chunk& chunk, size_t shard) {
  const Cursor stream(chunk.bytes.context().substr(chunk.bytes.begin()), context_.metadata.order);
  for (const RecordRun& run : chunk.work->counts[shard]) {
    const uint32_t round = chunk.segment_starts[run.segment].stat_round;
    for (size_t offset = run.begin; offset < run.end;) {
      Record record = Record::at(stream, offset);
      const StatRecord stat = StatRecord::parse(record.body);
      if (!record.body.ok()) refuse_changed_input();
      offset += record.size;
      Counter& counter = counter_for(stat);
      const Reading& now = stat.reading;
      // Without intervals, each round is a run of its own that starts from zero.
      const Reading before =
          setup_.config.interval_milliseconds != 0 ? std::exchange(counter.last, now) : Reading{};
      counter.key.interval = round;
      table_.add(counter.key, scaled({growth(now.value, before.value), growth(now.enabled, before.enabled),
                                      growth(now.running, before.running)},
                                     setup_.config.scales));
    }
  }
}

// Every round lists the counters in the same order, so the next one is nearly always the one wanted.
CountShard::Counter& CountShard::counter_for(const StatRecord& record) {
  const auto matches = [&](size_t index) {
    const Counter& counter = counters_[index];
    return counter.id == record.id && counter.cpu == record.cpu && counter.thread == record.thread;
  };
  if (next_counter_ >= counters_.size() || !matches(next_counter_)) {
    const uint64_t hash =
        hash_combine(record.id, uint64_t{record.thread} << 32 | static_cast<uint32_t>(record.cpu));
    next_counter_ = index_.find_or_add(hash, matches, [&] {
      counters_.push_back({record.id, record.cpu, record.thread, {}, key_for(record)});
      return static_cast<uint32_t>(counters_.size() - 1);
    });
  }
  return counters_[next_counter_++];
}

CountKey CountShard::key_for(const StatRecord& record) const {
  const Metadata& metadata = context_.metadata;
  Aggregate aggregate{.cpu = record.cpu};
  if (static_cast<uint32_t>(record.cpu) < metadata.cpus.size())
    aggregate.place = metadata.cpus[static_cast<size_t>(record.cpu)];
  if (record.thread < setup_.threads.size()) {
    aggregate.tid = setup_.threads[record.thread].tid;
    aggregate.comm = context_.dictionary.strings.intern(setup_.threads[record.thread].comm);
  }
  const uint32_t event = context_.events.of_id(record.id);
  if (event == EventIndex::unknown) refuse_changed_input();
  return {0, event,
          aggregate.within(context_.plan.aggregation.value_or(recorded_aggregation(setup_, metadata)))};
}

}  // namespace perfmill
