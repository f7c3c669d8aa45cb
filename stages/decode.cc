#include "stages/decode.h"

#include "core/format/framing.h"
#include "core/format/stat_records.h"
#include "core/machine/machine.h"
#include "stages/decode_side_band.h"
#include "stages/stream_reader.h"

namespace perfmill {
namespace {

class ChunkDecoder {
 public:
  ChunkDecoder(Chunk& chunk, StageContext& context)
      : chunk_(chunk),
        context_(context),
        stream_(chunk.bytes.context(), context.metadata.order),
        framing_(context.events, stream_),
        shards_(context.tuning.shards) {
    decoded_->segments.emplace_back();
    decoded_->tally.events.resize(context.metadata.has(Feature::stat) ? 1 : context.events.size());
    work_->samples.resize(shards_);
    work_->counts.resize(context.plan.counts ? shards_ : 0);
  }

  size_t guess_first_record() const {
    const ChunkBytes& bytes = chunk_.bytes;
    return bytes.begin() == 0 ? 0 : framing_.find_boundary(bytes.begin(), bytes.end());
  }

  void run(size_t first_record) {
    prefetch_ahead(std::min(first_record, stream_.remaining()), 0);
    const size_t end = chunk_.bytes.end();
    WalkState walk{first_record, true};
    while (walk.offset < end) {
      walk = {take_samples(walk.offset), false};
      if (walk.offset >= end) break;
      const Record record = Record::at(stream_, walk.offset);
      if (is_intact(record, walk.offset)) {
        prefetch_ahead(walk.offset, record.size);
        take_other(record, walk.offset);
        walk.offset +=
            record.size +
            (chunk_.is_framed ? 0 : std::min<uint64_t>(record.payload_size(), stream_.remaining()));
      } else {
        const size_t resume = framing_.find_boundary(walk.offset + 1, end);
        add_lost_range(decoded_->lost, {chunk_.stream_offset + walk.offset, chunk_.stream_offset + resume});
        walk = {resume, true};
      }
    }
    decoded_->end = walk;
    for (size_t type = 0; type < counts_.size(); ++type)
      if (counts_[type] != 0) decoded_->tally.records[static_cast<RecordType>(type)] += counts_[type];
    for (Segment& segment : decoded_->segments)
      if (!std::ranges::is_sorted(segment.side_band, {}, &SideBand::moment))
        std::ranges::sort(segment.side_band, {}, &SideBand::moment);
    chunk_.first_record = first_record;
    chunk_.decoded = std::move(decoded_);
    chunk_.work = std::move(work_);
  }

 private:
  bool is_intact(const Record& record, size_t offset) const {
    return chunk_.is_framed || framing_.is_intact(record, offset);
  }

  // The hot loop. Returns the offset of the first record that is not an intact sample.
  [[gnu::flatten]] size_t take_samples(size_t offset) {
    const EventIndex& events = context_.events;
    const Cursor stream = stream_;
    const size_t begin = chunk_.bytes.begin();
    const size_t end = chunk_.bytes.end();
    const std::span<RecordTally::OfEvent> tally = decoded_->tally.events;
    Timestamp latest{};
    uint64_t count = 0;
    uint32_t last_event = EventIndex::unknown;
    while (offset < end) {
      const Record record = Record::at(stream, offset);
      if (record.type != RecordType::sample) break;
      prefetch_ahead(offset, record.size);
      if (!is_intact(record, offset)) break;
      const size_t start = std::exchange(offset, offset + record.size);
      ++count;
      const uint32_t event = events.of_sample(record);
      if (event >= tally.size()) [[unlikely]] {
        ++decoded_->tally.unknown_ids;
        continue;
      }
      if (std::exchange(last_event, event) != event && events.size() > 1) sample_ = {};
      const SampleLayout& layout = events.layout(event);
      if (!layout.parse(record, sample_)) [[unlikely]] {
        ++decoded_->tally.malformed;
        continue;
      }
      ++tally[event].samples;
      latest = std::max(latest, replay_time(sample_.time, events));
      SampleRuns& shard = work_->samples[shard_of(sample_.tid, shards_)];
      extend_run(shard.runs, start, offset);
      shard.offsets.push_back(static_cast<uint32_t>(start - begin));
      if (layout.attr().samples(PERF_SAMPLE_READ)) [[unlikely]]
        take_counters(layout);
      if (layout.attr().has(AttrFlag::defer_callchain)) [[unlikely]]
        want_deferred_chain();
    }
    if (count > 0) {
      counts_[raw(RecordType::sample)] += count;
      segment().latest = std::max(segment().latest, latest);
      decoded_->latest_sample = std::max(decoded_->latest_sample.value_or(latest), latest);
    }
    return offset;
  }

  // Each header's place depends on the one before, so the CPU cannot run ahead on its own.
  void prefetch_ahead(size_t offset, size_t record_size) {
    constexpr size_t cache_line = 64;
    constexpr size_t distance = 4096;
    const Bytes bytes = stream_.rest();
    if (record_size < distance / 2) [[likely]] {
      const size_t limit = std::min(offset + distance, bytes.size());
      size_t next = std::max(prefetched_, offset);
      for (; next < limit; next += cache_line) prefetch_line(bytes.data() + next);
      prefetched_ = next;
      return;
    }
    // Stack dumps: only their two ends are read, and the next records have about the same size.
    for (const size_t boundary : {offset + record_size, offset + 3 * record_size})
      for (size_t next = boundary - cache_line; next < std::min(boundary + 7 * cache_line, bytes.size());
           next += cache_line)
        prefetch_line(bytes.data() + next);
  }

  void extend_run(std::vector<RecordRun>& runs, size_t begin, size_t end) {
    const size_t base = chunk_.bytes.begin();
    if (runs.empty() || runs.back().end != begin - base)
      runs.push_back({.begin = static_cast<uint32_t>(begin - base),
                      .segment = static_cast<uint32_t>(decoded_->segments.size() - 1),
                      .first_delta = static_cast<uint32_t>(work_->counter_deltas.size())});
    runs.back().end = static_cast<uint32_t>(end - base);
  }

  // A counter's first delta here is its whole value, until track says what came before.
  [[gnu::noinline]] void take_counters(const SampleLayout& layout) {
    std::vector<uint64_t>& deltas = work_->counter_deltas;
    const Tid tid = layout.attr().has(AttrFlag::inherit) ? sample_.tid : Tid{};
    for (size_t index = 0; index < layout.counter_count(sample_); ++index) {
      const CounterValue counter = layout.counter(sample_, index);
      auto& span =
          decoded_->counters
              .try_emplace({tid, counter.id}, Decoded::CounterSpan{static_cast<uint32_t>(deltas.size()), 0})
              .first->second;
      deltas.push_back(counter.value - std::exchange(span.last_value, counter.value));
    }
  }

  [[gnu::noinline]] void want_deferred_chain() {
    if (const std::optional<uint64_t> cookie = sample_.deferred_cookie(); cookie && context_.plan.stacks)
      decoded_->wanted_chains.emplace_back(sample_.tid, *cookie);
  }

  void take_other(const Record& record, size_t offset) {
    ++(raw(record.type) < counts_.size() ? counts_[raw(record.type)] : decoded_->tally.records[record.type]);
    if (record.type == RecordType::stat) return take_count(record, offset);
    if (record.type == RecordType::finished_round || record.type == RecordType::stat_round) {
      segment().ends_round = record.type == RecordType::finished_round;
      if (record.type == RecordType::stat_round) segment().ends_stat_round = record.body.word(1);
      decoded_->segments.emplace_back();
    } else if (!decode_side_band(record, chunk_.position_of(offset), context_, segment(), decoded_->tally)) {
      ++decoded_->tally.malformed;
    }
  }

  void take_count(const Record& record, size_t offset) {
    if (!context_.plan.counts) return;
    Cursor in = record.body;
    const StatRecord stat = StatRecord::parse(in);
    if (!in.ok()) {
      ++decoded_->tally.malformed;
    } else if (context_.events.of_id(stat.id) == EventIndex::unknown) {
      ++decoded_->tally.unknown_ids;
    } else {
      // Neighbouring CPUs come one after another, so keeping them together makes longer runs.
      const auto place = static_cast<Tid>(static_cast<uint32_t>(stat.cpu) / 16 + stat.thread / 16);
      extend_run(work_->counts[shard_of(place, shards_)], offset, offset + record.size);
    }
  }

  Segment& segment() { return decoded_->segments.back(); }

  Chunk& chunk_;
  StageContext& context_;
  const Cursor stream_;
  const Framing framing_;
  const size_t shards_;
  std::unique_ptr<Decoded> decoded_ = std::make_unique<Decoded>();
  std::unique_ptr<ShardWork> work_ = std::make_unique<ShardWork>();
  std::array<uint64_t, 128> counts_{};
  size_t prefetched_ = 0;
  Sample sample_;
};

}  // namespace

void RecordTally::add(const RecordTally& other) {
  for (const auto& [type, count] : other.records) records[type] += count;
  events.resize(std::max(events.size(), other.events.size()));
  for (size_t event = 0; event < other.events.size(); ++event) {
    events[event].samples += other.events[event].samples;
    add_checked(events[event].lost, other.events[event].lost);
  }
  add_checked(lost_records, other.lost_records);
  malformed += other.malformed;
  unknown_ids += other.unknown_ids;
}

void decode_from_guess(Chunk& chunk, StageContext& context) {
  chunk.bytes.fetch(context.spill);
  ChunkDecoder decoder(chunk, context);
  const size_t guess = decoder.guess_first_record();
  const bool is_over_budget = (context.waiting_bytes += chunk.bytes.size()) > context.tuning.waiting_budget;
  try {
    decoder.run(guess);
  } catch (const Error&) {
    if (chunk.is_framed) throw;
    // The error may be the guess's fault. Track decodes the chunk again, and meets it if it is real.
    chunk.first_record = guess;
    return;
  }
  if (is_over_budget && chunk.decoded->latest_sample && context.plan.samples) {
    context.waiting_bytes -= chunk.bytes.size();
    chunk.bytes.park(context.spill);
    chunk.work.reset();
  }
}

void decode_from(size_t first_record, Chunk& chunk, StageContext& context) {
  if (!chunk.bytes.is_in_memory()) context.waiting_bytes += chunk.bytes.size();
  chunk.bytes.fetch(context.spill);
  ChunkDecoder(chunk, context).run(first_record);
}

void prepare_for_shards(Chunk& chunk, StageContext& context) {
  if (!chunk.work) decode_from(chunk.first_record, chunk, context);
  context.waiting_bytes -= chunk.bytes.size();
  chunk.decoded.reset();
  for (const auto& [index, base] : chunk.counter_bases) chunk.work->counter_deltas[index] -= base;
}

}  // namespace perfmill
