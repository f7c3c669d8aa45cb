// A piece of a record stream on its way through the graph, and what the stages attach to it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "stages/chunk_bytes.h"
#include "stages/late_order.h"
#include "stages/lost_ranges.h"
#include "stages/side_band.h"

namespace perfmill {

// The records of a chunk between two round markers.
struct Segment {
  SideBandList side_band;     // by moment
  SideBandList tool_records;  // take effect at once
  Timestamp latest{};
  uint32_t end = UINT32_MAX;  // from the chunk's start
  bool ends_round = false;
  std::optional<uint64_t> ends_stat_round;  // at this many nanoseconds
};

// Consecutive STAT records of one shard.
struct RecordRun {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t segment = 0;
};

struct ShardSamples {
  std::vector<uint32_t> offsets;
  std::vector<uint32_t> first_deltas;  // of those that have counters
};

using TaskKey = std::pair<Tid, uint64_t>;  // with a counter's id, or a deferred chain's cookie

// The user frames of samples that were taken in the kernel, as of the thread's return from there.
struct DeferredChain {
  Bytes frames;
  Moment moment;
};

// What each shard has to do for a chunk. It can be dropped, and made again by decoding.
// Offsets count from the chunk's start.
struct ShardWork {
  std::vector<ShardSamples> samples;  // by shard
  size_t sample_count = 0;
  std::vector<std::vector<RecordRun>> counts;
  // Under leader sampling. With inherited counters, a sample's are followed by the time since their last
  // reading.
  std::vector<uint64_t> counter_deltas;
  absl::flat_hash_map<TaskKey, DeferredChain> near_chains;  // the first with each key
};

struct RecordTally {
  struct OfEvent {
    uint64_t samples = 0;
    uint64_t lost = 0;
  };
  std::map<RecordType, uint64_t> records;
  std::vector<OfEvent> events;
  uint64_t lost_records = 0;
  uint64_t malformed = 0;
  uint64_t unknown_ids = 0;

  void add(const RecordTally& other);
};

// Where a walk over the records stands.
struct WalkState {
  size_t offset = 0;
  bool is_searching = false;  // for a boundary, after damage
};

struct Decoded {
  WalkState end;
  std::vector<ByteRange> lost;
  RecordTally tally;
  std::vector<Segment> segments;
  std::optional<Timestamp> latest_sample;
  std::optional<StreamPosition> first_count;
  absl::flat_hash_map<TaskKey, side_band::CounterReadings> counters;
};

struct Chunk {
  // From read.
  size_t ordinal = 0;
  uint32_t stream = 0;
  bool is_last = false;    // an empty chunk ends the input
  bool is_framed = false;  // holds whole records only, so nothing is guessed
  ChunkBytes bytes;
  uint64_t stream_offset = 0;  // of bytes.context()
  std::vector<std::string> damage;
  std::vector<std::string> warnings;

  // From decode.
  size_t first_record = 0;
  size_t waiting_bytes = 0;  // its part of the context's
  std::unique_ptr<Decoded> decoded;
  std::unique_ptr<ShardWork> work;

  // From track.
  struct SegmentStart {
    Timestamp released;
    uint32_t stat_round;
    uint32_t end;
    std::shared_ptr<const LateOrder> late_order;  // null if no sample can be late

    bool is_late(const Moment& sample) const { return sample.time <= released && late_order; }
  };
  struct FarChain {
    std::string frames;
    Moment moment;
  };
  bool has_samples = false;  // that the plan wants
  std::vector<SegmentStart> segment_starts;
  std::vector<std::pair<uint32_t, uint64_t>> counter_bases;  // what to subtract from which delta
  // For the samples whose deferred chain is not a near one. Null if it never came.
  absl::flat_hash_map<StreamPosition, std::shared_ptr<const FarChain>> far_chains;
  size_t awaited_chains = 0;

  std::atomic<size_t> unfinished_batches{0};
  std::atomic<bool> is_finished{false};

  // Graph nodes may keep the pointer for a while, so the memory is freed here.
  void finish() {
    bytes.discard();
    work.reset();
    far_chains.clear();
    is_finished = true;
  }

  std::optional<DeferredChain> deferred_chain(StreamPosition sample, const TaskKey& key) const {
    if (const auto far = far_chains.find(sample); far != far_chains.end())
      return far->second ? std::optional(DeferredChain{far->second->frames, far->second->moment})
                         : std::nullopt;
    const auto near = work->near_chains.find(key);
    return near == work->near_chains.end() ? std::nullopt : std::optional(near->second);
  }

  StreamPosition position_of(size_t offset) const {
    return StreamPosition{uint64_t{stream} << 48 | (stream_offset + offset)};
  }
};

using ChunkPtr = std::shared_ptr<Chunk>;

}  // namespace perfmill
