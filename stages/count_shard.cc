#include "stages/count_shard.h"

#include "core/base/text.h"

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

Aggregation recorded_aggregation(const StatSetup& setup, const Metadata& metadata) {
  using enum Aggregation;
  const StatConfig& config = setup.config;
  // A pipe has neither the topology nor the version that gives the higher numbers their meaning.
  if (metadata.cpus.empty() && config.aggregation > 1)
    return std::ranges::any_of(setup.threads, [](const StatThread& each) { return raw(each.tid) >= 0; })
               ? thread
               : cpu;
  std::string_view text = metadata.perf_version;
  const int major = parse_number<int>(take_until(text, '.')).value_or(INT32_MAX);
  const std::pair version(major, parse_number<int>(take_until(text, '.')).value_or(0));
  std::vector<Aggregation> meanings{cpu, global, socket, die, core, thread, global, node};
  // Modes were inserted over time: die in 5.3, cache in 6.5 and cluster in 6.9. We have no
  // topology for the last two, and show them by die.
  if (version < std::pair(5, 3)) meanings.erase(meanings.begin() + 3);
  if (version >= std::pair(6, 5)) meanings.insert(meanings.begin() + 4, die);
  if (version >= std::pair(6, 9)) meanings.insert(meanings.begin() + 4, die);
  return config.aggregation < meanings.size() ? meanings[config.aggregation] : global;
}

}  // namespace perfmill
