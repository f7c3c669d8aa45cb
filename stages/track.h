// The third stage, and the only ordered one. It checks decode's guesses, writes side-band records
// into the machines as history, and lets each chunk go on once the history that it needs is there.
#pragma once

#include <deque>
#include <queue>

#include "core/stat/stat_setup.h"
#include "stages/chain_joiner.h"
#include "stages/dso_catalog.h"
#include "stages/machines.h"
#include "stages/replay_queue.h"

namespace perfmill {

// What track has learnt when the input ends.
struct TrackSummary {
  RecordTally tally;
  std::vector<std::string> damage;
  std::vector<std::string> warnings;
  std::vector<std::string> event_updates;
  std::vector<uint64_t> stat_round_ends;
  uint64_t ring_buffers = 0;  // that perf read from, as far as ID_INDEX records tell
};

class Tracker {
 public:
  Tracker(const Recording& recording, StageContext& context, Machines& machines, uint32_t first_stream);

  // Takes the chunks in the order they were read. Returns those that can now go to the shards.
  std::vector<ChunkPtr> track(const ChunkPtr& chunk);

  const StatSetup& stat_setup() const { return stat_setup_; }
  // The kernel, once a record has named it, and only the first time that this is asked.
  Dso* take_new_kernel() { return std::exchange(new_kernel_, nullptr); }
  TrackSummary finish() &&;

 private:
  struct StreamState {
    const RecordStream& source;
    WalkState walk;
    std::vector<ByteRange> lost;
  };
  struct Waiting {
    Timestamp latest;
    ChunkPtr chunk;
    bool operator<(const Waiting& other) const {
      return std::tie(other.latest, other.chunk->ordinal) < std::tie(latest, chunk->ordinal);
    }
  };

  void check_guess(Chunk& chunk);
  void release_history(Timestamp limit);
  void release_chunks(bool is_end);
  void publish_threads();
  // Otherwise it is late or has no time, and may be replayed after records that it preceded.
  bool is_on_time(const Moment& moment) const { return moment.time > queue_.released(); }

  void apply(const side_band::Mapping& mapping, const Moment& moment);
  void apply(const side_band::Rename& rename, const Moment& moment);
  void apply(const ForkRecord& fork, const Moment& moment);
  void apply(const side_band::KernelSymbol& symbol, Moment moment);
  void apply(const side_band::CgroupNamespace& change, Moment moment);
  void apply(const side_band::CgroupPath& cgroup, Moment moment);
  void apply(const side_band::WantedChain& wanted, Moment moment);
  void apply(const side_band::CounterReadings& readings, Moment moment);
  void apply(side_band::DeferredFrames chain, Moment moment);
  void apply(const side_band::ToolRecord& tool, Moment moment);
  void apply(const SideBand& record);

  StageContext& context_;
  Machines& machines_;
  DsoCatalog catalog_;
  const bool has_rounds_;
  const bool is_overwritten_;
  const uint32_t first_stream_;
  std::vector<StreamState> streams_;

  ReplayQueue queue_;
  Timestamp latest_{};                // of any record so far
  Timestamp latest_at_last_round_{};  // which the next round marker releases

  std::priority_queue<Waiting> waiting_;
  std::vector<ChunkPtr> ready_;
  std::deque<std::pair<Timestamp, ChunkPtr>> unfinished_;  // with their earliest times

  absl::flat_hash_map<TaskKey, uint64_t> counter_values_;
  ChainJoiner chains_;
  StatSetup stat_setup_;
  bool has_seen_counts_ = false;
  Dso* new_kernel_ = nullptr;
  TrackSummary summary_;
};

}  // namespace perfmill
