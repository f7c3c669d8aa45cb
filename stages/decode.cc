#include "stages/decode.h"

#include "core/format/framing.h"
#include "core/format/stat_records.h"
#include "core/machine/machine.h"
#include "stages/decode_side_band.h"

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
    if (first_record < stream_.remaining()) prefetch_ahead(first_record, 0);
    const size_t end = chunk_.bytes.end();
    WalkState walk{first_record, true};
    while (walk.offset < end) {
      walk = {
          with_constant_order(stream_.order(), [&](auto order) { return take_samples<order>(walk.offset); }),
          false};
      if (walk.offset >= end) break;
      const Record record = Record::at(stream_, walk.offset);
      if (chunk_.is_framed || framing_.is_intact(record, walk.offset)) {
        prefetch_ahead(walk.offset, record.size);
        take_other(record, walk.offset);
        walk.offset += record.size + (chunk_.is_framed ? 0 : present_payload_size(record, walk.offset));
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
      if (auto& records = segment.side_band.records; !std::ranges::is_sorted(records, {}, &SideBand::moment))
        std::ranges::stable_sort(records, {}, &SideBand::moment);
    chunk_.first_record = first_record;
    chunk_.decoded = std::move(decoded_);
    chunk_.work = std::move(work_);
  }

 private:
  static constexpr size_t prefetch_distance = 4096;

  struct Origin {
    Tid tid;
    Timestamp time;
  };

  size_t present_payload_size(const Record& record, size_t offset) {
    const size_t left = stream_.remaining() - offset - record.size;
    if (record.payload_size() > left)
      add_lost_range(decoded_->lost,
                     {chunk_.stream_offset + offset, chunk_.stream_offset + stream_.remaining()});
    return std::min<uint64_t>(record.payload_size(), left);
  }

  // The hot loop. Returns the offset of the first record that is not an intact sample.
  template <std::endian Order>
  [[gnu::flatten]] size_t take_samples(size_t offset) {
    const EventIndex& events = context_.events;
    const Cursor stream(stream_.rest(), Order);
    const Framing framing(events, stream);
    const bool is_framed = chunk_.is_framed;
    const size_t begin = chunk_.bytes.begin();
    const size_t end = chunk_.bytes.end();
    const std::span<RecordTally::OfEvent> tally = decoded_->tally.events;
    const std::span<ShardSamples> shards = work_->samples;
    Timestamp latest{};
    uint64_t count = 0;
    while (offset < end) {
      const Record record = Record::at(stream, offset);
      if (record.type != RecordType::sample) break;
      if (offset + prefetch_distance > prefetched_) prefetch_ahead(offset, record.size);
      if (!is_framed && !framing.is_intact(record, offset)) break;
      const size_t start = std::exchange(offset, offset + record.size);
      ++count;
      const uint32_t event = events.of_sample(record);
      if (event >= tally.size()) [[unlikely]] {
        ++decoded_->tally.unknown_ids;
        continue;
      }
      const std::optional<Origin> origin = origin_of(record, start, events.layout(event));
      if (!origin) [[unlikely]] {
        ++decoded_->tally.malformed;
        continue;
      }
      ++tally[event].samples;
      latest = std::max(latest, replay_time(origin->time, events));
      std::vector<uint32_t>& offsets = shards[shard_of(origin->tid, shards.size())].offsets;
      // With many shards most lists are short, and growing them would cost more than filling them.
      if (offsets.empty()) [[unlikely]]
        offsets.reserve(std::min<size_t>(2 * (end - start) / record.size / shards.size() + 16, 1024));
      offsets.push_back(static_cast<uint32_t>(start - begin));
    }
    if (count > 0) {
      counts_[raw(RecordType::sample)] += count;
      work_->sample_count += count;
      segment().latest = std::max(segment().latest, latest);
      decoded_->latest_sample = std::max(decoded_->latest_sample.value_or(latest), latest);
    }
    return offset;
  }

  // Nothing if the sample is malformed.
  std::optional<Origin> origin_of(const Record& record, size_t offset, const SampleLayout& layout) {
    if (layout.has_rare_fields() || layout.attr().has(AttrFlag::defer_callchain)) [[unlikely]]
      return take_rare_sample(offset, layout) ? std::optional(Origin{sample_.tid, sample_.time})
                                              : std::nullopt;
    Sample sample;
    return layout.parse_common_fields(record, sample) ? std::optional(Origin{sample.tid, sample.time})
                                                      : std::nullopt;
  }

  // It reads the header again, so that the hot loop can keep its own in registers.
  [[gnu::noinline, gnu::flatten]] bool take_rare_sample(size_t offset, const SampleLayout& layout) {
    if (std::exchange(last_layout_, &layout) != &layout) sample_ = {};
    if (!layout.parse(Record::at(stream_, offset), sample_)) return false;
    if (layout.attr().samples(PERF_SAMPLE_READ)) take_counters(layout, offset);
    if (layout.attr().has(AttrFlag::defer_callchain)) want_deferred_chain(offset);
    return true;
  }

  // Each header's place depends on the one before, so the CPU cannot run ahead on its own.
  void prefetch_ahead(size_t offset, size_t record_size) {
    const Bytes bytes = stream_.rest();
    if (record_size < prefetch_distance / 2) [[likely]] {
      constexpr size_t step = 8;
      for (prefetched_ = std::max(prefetched_, offset); prefetched_ < offset + prefetch_distance;
           prefetched_ += step * cache_line)
        prefetch_lines(bytes.data() + prefetched_, step);
      return;
    }
    // Stack dumps: only their two ends are read, and the next records have about the same size.
    for (const size_t boundary : {offset + record_size, offset + 3 * record_size})
      prefetch_lines(bytes.data() + boundary - cache_line, 8);
  }

  void extend_run(std::vector<RecordRun>& runs, size_t begin, size_t end) {
    const size_t base = chunk_.bytes.begin();
    if (runs.empty() || runs.back().end != begin - base)
      runs.push_back({.begin = static_cast<uint32_t>(begin - base),
                      .segment = static_cast<uint32_t>(decoded_->segments.size() - 1)});
    runs.back().end = static_cast<uint32_t>(end - base);
  }

  void take_counters(const SampleLayout& layout, size_t offset) {
    work_->samples[shard_of(sample_.tid, shards_)].first_deltas.push_back(
        static_cast<uint32_t>(work_->counter_deltas.size()));
    const size_t count = sample_.counter_count;
    for (size_t index = 0; index < count; ++index)
      take_counter(layout.attr(), layout.counter(sample_, index), offset);
    // The clock is read as one more counter, under an id that the kernel never gives out.
    if (count > 0 && layout.attr().has(AttrFlag::inherit))
      take_counter(layout.attr(), {~layout.counter(sample_, 0).id, raw(sample_.time)}, offset);
  }

  // A counter's first delta here is its whole value, until track says what came before. With perf record
  // --overwrite, the newest sample is written first, so each has to wait for its turn.
  void take_counter(const Attr& attr, CounterValue counter, size_t offset) {
    std::vector<uint64_t>& deltas = work_->counter_deltas;
    const side_band::CounterReadings reading{attr.has(AttrFlag::inherit) ? sample_.tid : Tid{},
                                             static_cast<uint32_t>(deltas.size()), counter.id, counter.value,
                                             &chunk_};
    deltas.push_back(counter.value);
    if (attr.has(AttrFlag::write_backward)) return add_stand_in(reading, offset);
    const auto [known, is_new] = decoded_->counters.try_emplace({reading.tid, reading.id}, reading);
    if (!is_new) deltas.back() -= std::exchange(known->second.last_value, counter.value);
  }

  void want_deferred_chain(size_t offset) {
    const std::optional<uint64_t> cookie = sample_.deferred_cookie();
    if (cookie && context_.plan.stacks)
      add_stand_in(side_band::WantedChain{sample_.tid, *cookie, &chunk_, chunk_.position_of(offset)}, offset);
  }

  void add_stand_in(const decltype(SideBand::change)& change, size_t offset) {
    if (context_.shards_samples())
      segment().side_band.records.push_back(
          {{replay_time(sample_.time, context_.events), chunk_.position_of(offset)}, change});
  }

  void take_other(const Record& record, size_t offset) {
    ++(raw(record.type) < counts_.size() ? counts_[raw(record.type)] : decoded_->tally.records[record.type]);
    if (record.type == RecordType::stat) return take_count(record, offset);
    if (record.type == RecordType::finished_round || record.type == RecordType::stat_round) {
      segment().end = static_cast<uint32_t>(offset - chunk_.bytes.begin());
      segment().ends_round = record.type == RecordType::finished_round;
      if (record.type == RecordType::stat_round) segment().ends_stat_round = record.body.word(1);
      decoded_->segments.emplace_back();
    } else if (!decode_side_band(record, chunk_.position_of(offset), context_, segment(), decoded_->tally)) {
      ++decoded_->tally.malformed;
    } else if (record.type == RecordType::callchain_deferred && context_.plan.stacks) {
      keep_chain(segment().side_band.records.back());
    }
  }

  // The shards read it where it is. Track needs a copy, since the chunk may be gone when it is replayed.
  void keep_chain(SideBand& record) {
    auto& chain = std::get<side_band::DeferredFrames>(record.change);
    if (work_->near_chains.try_emplace({chain.tid, chain.cookie}, chain.frames, record.moment).second)
      chain.near_to = chunk_.ordinal;
    chain.frames = segment().side_band.keep(chain.frames);
  }

  void take_count(const Record& record, size_t offset) {
    if (!decoded_->first_count) decoded_->first_count = chunk_.position_of(offset);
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
  const SampleLayout* last_layout_ = nullptr;
  Sample sample_;
};

// Returns the bytes of all the chunks that wait.
size_t set_waiting(bool is_waiting, Chunk& chunk, StageContext& context) {
  const size_t bytes = is_waiting ? chunk.bytes.size() : 0;
  return context.waiting_bytes += bytes - std::exchange(chunk.waiting_bytes, bytes);
}

}  // namespace

void decode_from_guess(Chunk& chunk, StageContext& context) {
  chunk.bytes.fetch(context.spill);
  ChunkDecoder decoder(chunk, context);
  const size_t guess = decoder.guess_first_record();
  const size_t waiting_bytes = set_waiting(true, chunk, context);
  try {
    decoder.run(guess);
  } catch (const Error&) {
    if (chunk.is_framed) throw;
    // The error may be the guess's fault. Track decodes the chunk again, and meets it if it is real.
    chunk.first_record = guess;
    return;
  }
  if (!chunk.decoded->latest_sample || !context.shards_samples()) return;
  // Unmapping pages interrupts the other cores, and decoding them again costs more still.
  if (waiting_bytes > context.tuning.waiting_budget / 2) chunk.bytes.unmap();
  if (waiting_bytes > context.tuning.waiting_budget) {
    set_waiting(false, chunk, context);
    chunk.bytes.park(context.spill);
    chunk.work.reset();
  }
}

void decode_from(size_t first_record, Chunk& chunk, StageContext& context) {
  set_waiting(true, chunk, context);
  chunk.bytes.fetch(context.spill);
  ChunkDecoder(chunk, context).run(first_record);
}

void prepare_for_shards(Chunk& chunk, StageContext& context) {
  if (!chunk.work) decode_from(chunk.first_record, chunk, context);
  chunk.bytes.fetch(context.spill);
  set_waiting(false, chunk, context);
  chunk.decoded.reset();
  for (const auto& [index, base] : chunk.counter_bases) chunk.work->counter_deltas[index] -= base;
}

}  // namespace perfmill
