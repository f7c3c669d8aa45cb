#include "stages/track.h"

#include "core/format/header.h"
#include "stages/decode.h"

namespace perfmill {

Tracker::Tracker(const Recording& recording, StageContext& context, Machines& machines, uint32_t first_stream)
    : context_(context),
      machines_(machines),
      catalog_(context),
      has_rounds_(recording.has_rounds()),
      is_overwritten_(std::ranges::any_of(
          recording.metadata.events,
          [](const RecordedEvent& event) { return event.attr.has(AttrFlag::write_backward); })),
      first_stream_(first_stream) {
  for (const RecordStream& stream : recording.streams) streams_.push_back({stream});
}

std::vector<ChunkPtr> Tracker::track(const ChunkPtr& chunk) {
  if (!chunk->is_framed) check_guess(*chunk);
  const std::unique_ptr<Decoded> decoded = std::move(chunk->decoded);
  for (const auto& [counter, readings] : decoded->counters) apply(readings, {});
  summary_.tally.add(decoded->tally);
  std::ranges::move(chunk->damage, std::back_inserter(summary_.damage));
  std::ranges::move(chunk->warnings, std::back_inserter(summary_.warnings));

  chunk->has_samples = decoded->latest_sample && context_.shards_samples();
  if (chunk->has_samples) {
    unfinished_.emplace_back(queue_.released(), chunk);
  } else {
    ready_.push_back(chunk);
  }

  bool has_passed_round = false;
  for (Segment& segment : decoded->segments) {
    chunk->segment_starts.push_back({queue_.released(),
                                     static_cast<uint32_t>(summary_.stat_round_ends.size()), segment.end,
                                     queue_.late_order()});
    for (const SideBand& record : segment.tool_records.records) {
      has_seen_counts_ |= decoded->first_count && decoded->first_count < record.moment.position;
      apply(record);
    }
    queue_.add(std::move(segment.side_band));
    latest_ = std::max(latest_, segment.latest);
    if (segment.ends_stat_round) summary_.stat_round_ends.push_back(*segment.ends_stat_round);
    if (segment.ends_round && has_rounds_) {
      release_history(std::exchange(latest_at_last_round_, latest_));
      has_passed_round = true;
    }
  }
  has_seen_counts_ |= decoded->first_count.has_value();

  // A file with no timestamps, read in one stream, needs nothing that comes later.
  const bool is_in_order = !context_.events.is_timed() && has_rounds_;
  if (chunk->is_last || is_in_order) release_history(chunk->is_last ? end_of_time : queue_.released());
  if (chunk->is_last || is_in_order || has_passed_round) {
    publish_threads();
    release_chunks(chunk->is_last);
  }
  // Its own round markers cannot release it, since late records may follow them. To apply those at the
  // chunk's end would let the place of the cut decide which build ids they see.
  if (decoded->latest_sample && chunk->has_samples) waiting_.push({*decoded->latest_sample, chunk});
  return std::exchange(ready_, {});
}

// The guess stands only if the walk through the chunk before ends exactly there.
void Tracker::check_guess(Chunk& chunk) {
  StreamState& stream = streams_[chunk.stream - first_stream_];
  const WalkState before = stream.walk;
  if (before.is_searching) {
    // Then the guess is the same search, continued.
    add_lost_range(stream.lost,
                   {chunk.stream_offset + chunk.bytes.begin(), chunk.stream_offset + chunk.first_record});
    if (!chunk.decoded) decode_from(chunk.first_record, chunk, context_);
  } else if (!chunk.decoded || std::min(before.offset, chunk.bytes.end()) != chunk.first_record) {
    decode_from(before.offset, chunk, context_);
  }
  if (before.is_searching || before.offset < chunk.bytes.end()) stream.walk = chunk.decoded->end;
  for (const ByteRange& range : chunk.decoded->lost) add_lost_range(stream.lost, range);
}

void Tracker::release_history(Timestamp limit) {
  queue_.release_until(limit, [&](const SideBand& record) { apply(record); });
}

void Tracker::release_chunks(bool is_end) {
  for (; !waiting_.empty() && waiting_.top().latest <= queue_.released(); waiting_.pop())
    chains_.pass_on(waiting_.top().chunk, ready_);
  if (is_end) chains_.give_up(ready_);
}

void Tracker::publish_threads() {
  while (!unfinished_.empty() && unfinished_.front().second->is_finished) unfinished_.pop_front();
  machines_.host.publish(unfinished_.empty() ? queue_.released() : unfinished_.front().first);
}

void Tracker::apply(const SideBand& record) {
  std::visit([&](const auto& change) { this->apply(change, record.moment); }, record.change);
}

void Tracker::apply(const side_band::Mapping& mapping, const Moment& moment) {
  if (mapping.mode == CpuMode::kernel) {
    const std::optional<Map> map = catalog_.kernel_map(mapping, std::nullopt);
    if (!map) return;
    machines_.host.add_kernel_map(*map, moment);
    if (map->dso->spec().kind != DsoKind::kernel) return;
    machines_.add_kernel_tail(*map, moment);
    new_kernel_ = map->dso;
  } else if (mapping.mode == CpuMode::guest_kernel) {
    auto* guest = machines_.guest(mapping.pid);
    if (const auto map = guest ? catalog_.kernel_map(mapping, guest->first) : std::nullopt)
      guest->second.add_kernel_map(*map, moment);
  } else if (mapping.mode != CpuMode::guest_user || !context_.dsos.options().wants_guests()) {
    // perf inject 6.12 marks some of the host's maps as a guest's.
    machines_.host.add_map(mapping.pid, mapping.tid, catalog_.user_map(mapping), moment);
  }
}

// An exec that is out of its place could hide the new program's maps, or the old one's too soon. With
// --overwrite, the only ones that are left may be those that perf read at the end, which have no time.
void Tracker::apply(const side_band::Rename& rename, const Moment& moment) {
  machines_.host.rename(rename.pid, rename.tid, rename.comm,
                        rename.is_exec && is_on_time(moment) && !is_overwritten_, moment);
}

void Tracker::apply(const ForkRecord& fork, const Moment& moment) { machines_.host.fork(fork, moment); }

void Tracker::apply(const side_band::KernelSymbol& symbol, Moment moment) {
  if (!symbol.is_removal) return machines_.host.add_kernel_map(catalog_.ksymbol_map(symbol), moment);
  machines_.remove_kernel_symbol(symbol.start, moment);
}

void Tracker::apply(const side_band::CgroupNamespace& change, Moment moment) {
  machines_.host.set_cgroup_namespace(change.pid, change.tid, change.name, moment);
}

void Tracker::apply(const side_band::CgroupPath& cgroup, Moment /*moment*/) {
  machines_.cgroup_paths.emplace(cgroup.id, cgroup.path);
}

void Tracker::apply(const side_band::WantedChain& wanted, Moment /*moment*/) { chains_.want(wanted); }

void Tracker::apply(const side_band::CounterReadings& readings, Moment /*moment*/) {
  readings.chunk->counter_bases.emplace_back(
      readings.first_delta, std::exchange(counter_values_[{readings.tid, readings.id}], readings.last_value));
}

void Tracker::apply(side_band::DeferredFrames chain, Moment moment) {
  // Its own chunk knows only the moment that was recorded.
  if (!is_on_time(moment)) chain.near_to = side_band::DeferredFrames::none;
  chains_.supply(chain, moment, ready_);
}

void Tracker::apply(const side_band::ToolRecord& tool, Moment /*moment*/) {
  Cursor in(tool.body, context_.metadata.order);
  if (tool.type == RecordType::build_id)
    catalog_.add_build_id(BuildIdRecord::parse({tool.type, tool.misc}, in));
  if (tool.type == RecordType::event_update) summary_.event_updates.emplace_back(tool.body);
  if (tool.type == RecordType::id_index)
    summary_.ring_buffers = std::max(summary_.ring_buffers, ring_buffers_in_id_index(in));
  // Shards read the set-up without a lock, from the first count on.
  if (tool.type == RecordType::thread_map && !has_seen_counts_) stat_setup_.threads = parse_thread_map(in);
  if (tool.type == RecordType::stat_config && !has_seen_counts_) stat_setup_.config = StatConfig::parse(in);
}

TrackSummary Tracker::finish() && {
  for (StreamState& stream : streams_) {
    std::erase_if(stream.lost, [](const ByteRange& range) { return range.begin == range.end; });
    for (const ByteRange& range : stream.lost)
      refuse_second_recording(stream.source.file->bytes().substr(range.begin), range.begin);
    if (!stream.lost.empty()) summary_.damage.push_back(describe_lost_bytes(stream.source.name, stream.lost));
  }
  std::ranges::move(catalog_.warnings(), std::back_inserter(summary_.warnings));
  std::ranges::sort(summary_.damage);
  std::ranges::sort(summary_.warnings);
  if (summary_.tally.malformed > 0)
    summary_.damage.push_back(fmt::format("{} malformed records were skipped", summary_.tally.malformed));
  if (summary_.tally.unknown_ids > 0)
    summary_.damage.push_back(fmt::format("{} records of events that it does not describe were skipped",
                                          summary_.tally.unknown_ids));
  return std::move(summary_);
}

}  // namespace perfmill
