#include "pipeline/flow.h"

#include <oneapi/tbb/flow_graph.h>

#include "pipeline/oldest_first.h"
#include "pipeline/read_tokens.h"
#include "stages/count_shard.h"
#include "stages/decode.h"
#include "stages/describe.h"
#include "stages/merge.h"
#include "stages/read.h"
#include "stages/shard.h"

namespace perfmill {
namespace {

namespace flow = tbb::flow;

struct Batch {
  ChunkPtr chunk;
  ShardRange shards;
};

struct Stages {
  Stages(Recording& recording, const Plan& plan, Session& session, Dictionary& dictionary, DsoLease& dsos,
         Machines& machines, uint32_t first_stream)
      : context{recording.metadata, EventIndex(recording.metadata), plan, session.tuning, dictionary, dsos},
        reader(recording, context, first_stream),
        tracker(recording, context, machines, first_stream),
        samples(context, machines) {
    const bool has_counts = plan.counts && recording.metadata.has(Feature::stat);
    for (size_t shard = 0; has_counts && shard < session.tuning.shards; ++shard)
      counts.emplace_back(context, tracker.stat_setup());
  }

  StageContext context;
  ChunkReader reader;
  Tracker tracker;
  SampleShards samples;
  std::deque<CountShard> counts;
};

//   read -> decode -> track -> route -> shards
//
// Two limits bound the bytes in flight. A chunk holds a token of the first from read to track, but
// not while it waits for a later round: that round could then never be read.
class FlowGraph {
 public:
  FlowGraph(Stages& stages, Session& session)
      : stages_(stages), session_(session), tokens_(chunks_in_flight()) {}

  void run() {
    // The earlier stages go first, so that each thread has batches to choose from.
    flow::function_node<ChunkPtr, ChunkPtr> decode(
        graph_, flow::unlimited, [&](const ChunkPtr& chunk) { return decode_chunk(chunk); },
        flow::node_priority_t{1});
    flow::sequencer_node<ChunkPtr> in_file_order(graph_,
                                                 [](const ChunkPtr& chunk) { return chunk->ordinal; });
    flow::function_node<ChunkPtr> track(
        graph_, flow::serial, [&](const ChunkPtr& chunk) { track_chunk(chunk); }, flow::node_priority_t{3});
    flow::function_node<Ticket> route(
        graph_, flow::unlimited, [&](Ticket ticket) { route_chunk(released_chunks_.take(ticket)); },
        flow::node_priority_t{1});

    flow::make_edge(read_, decode);
    flow::make_edge(decode, in_file_order);
    flow::make_edge(in_file_order, track);
    flow::make_edge(released_, sharding_limit_);
    flow::make_edge(sharding_limit_, route);
    for (size_t shard = 0; shard < stages_.counts.size(); ++shard)
      flow::make_edge(
          counts_in_order_.emplace_back(graph_, [](const Batch& batch) { return batch.chunk->ordinal; }),
          count_shards_.emplace_back(graph_, flow::serial, [&](const Batch& batch) { add_counts(batch); }));

    give_to_reader(chunks_in_flight());
    graph_.wait_for_all();
    // A graph that loses a message or a token goes quiet as if it were done.
    if (!has_read_all_ || finished_chunks_ != stages_.reader.chunk_count())
      throw std::logic_error("the flow graph stopped before every chunk was done");
  }

 private:
  size_t chunks_in_flight() const { return session_.tuning.chunks_in_flight; }

  StageTimer step(Stage stage) const {
    if (session_.before_step) session_.before_step(stage);
    return {session_.timings, stage};
  }

  void give_to_reader(size_t tokens) {
    for (; tokens > 0; --tokens) read_.try_put({});
  }

  void read_chunk() {
    const StageTimer timer = step(Stage::read);
    ChunkPtr chunk = stages_.reader.next();
    const uint64_t bytes_read = stages_.reader.bytes_read();
    if (session_.on_progress) session_.on_progress(bytes_read - std::exchange(bytes_reported_, bytes_read));
    has_read_all_ = !chunk;
    if (chunk) flow::output_port<0>(read_).try_put(chunk);
  }

  ChunkPtr decode_chunk(const ChunkPtr& chunk) {
    const StageTimer timer = step(Stage::decode);
    decode_from_guess(*chunk, stages_.context);
    return chunk;
  }

  void track_chunk(const ChunkPtr& chunk) {
    const StageTimer timer = step(Stage::track);
    const std::vector<ChunkPtr> ready = stages_.tracker.track(chunk);
    if (Dso* kernel = stages_.tracker.take_new_kernel()) load_early_.try_put(kernel);
    const bool returns_token = tokens_.chunk_tracked(ready.size());
    for (const ChunkPtr& each : ready) released_.try_put(released_chunks_.put(each));
    if (returns_token) give_to_reader(1);
  }

  void route_chunk(const ChunkPtr& chunk) {
    const StageTimer timer = step(Stage::decode);
    prepare_for_shards(*chunk, stages_.context);
    chunk->unfinished_batches = 1;
    const auto batch_for = [&](ShardRange shards) {
      ++chunk->unfinished_batches;
      return Batch{chunk, shards};
    };
    if (chunk->has_samples)
      for (const ShardRange& shards : batches_of(*chunk))
        sample_shards_.try_put(batches_.put(batch_for(shards)));
    for (size_t shard = 0; shard < counts_in_order_.size(); ++shard)
      counts_in_order_[shard].try_put(batch_for({shard, shard + 1}));
    finish_batch(*chunk);
  }

  // A thread that keeps to its own shards finds their processes in its caches, and makes no second hist.
  void add_samples(Ticket ticket) {
    const size_t shards = session_.tuning.shards;
    const Batch batch =
        batches_.take(ticket, [shards, threads = worker_count(), own = worker_index()](const Batch& each) {
          return each.shards.busiest * threads / shards == own;
        });
    const StageTimer timer = step(Stage::shard);
    stages_.samples.add_batch(*batch.chunk, batch.shards);
    finish_batch(*batch.chunk);
  }

  void add_counts(const Batch& batch) {
    const StageTimer timer = step(Stage::shard);
    stages_.counts[batch.shards.begin].add_batch(*batch.chunk, batch.shards.begin);
    finish_batch(*batch.chunk);
  }

  void finish_batch(Chunk& chunk) {
    if (--chunk.unfinished_batches > 0) return;
    chunk.finish();
    ++finished_chunks_;
    sharding_limit_.decrementer().try_put({});
    give_to_reader(tokens_.chunk_finished());
  }

  void load_symbols(Dso& dso) const {
    const StageTimer timer = step(Stage::symbols);
    const auto samples_kernel = [](const RecordedEvent& event) {
      return !event.attr.has(AttrFlag::exclude_kernel);
    };
    if (stages_.context.plan.names_symbols() &&
        std::ranges::any_of(stages_.context.metadata.events, samples_kernel))
      dso.load();
  }

  Stages& stages_;
  Session& session_;
  ReadTokens tokens_;
  uint64_t bytes_reported_ = 0;
  bool has_read_all_ = false;
  std::atomic<size_t> finished_chunks_{0};
  OldestFirst<ChunkPtr> released_chunks_;
  OldestFirst<Batch> batches_{4 * chunks_in_flight()};

  flow::graph graph_;
  // A chunk for each token. A stream that one thread must unpack or copy sets the pace, so it goes first,
  // which an input_node could not. A mapped file would then only have more pages mapped.
  flow::multifunction_node<Ticket, std::tuple<ChunkPtr>> read_{
      graph_, flow::serial, [this](Ticket, auto&) { read_chunk(); },
      stages_.reader.is_sequential() ? flow::node_priority_t{2} : flow::no_priority};
  flow::queue_node<Ticket> released_{graph_};
  flow::limiter_node<Ticket> sharding_limit_{graph_, chunks_in_flight()};
  flow::function_node<Ticket> sample_shards_{graph_, session_.tuning.batches_in_flight,
                                             [this](Ticket ticket) { add_samples(ticket); }};
  std::deque<flow::sequencer_node<Batch>> counts_in_order_;
  std::deque<flow::function_node<Batch>> count_shards_;
  flow::function_node<Dso*> load_early_{graph_, flow::unlimited, [this](Dso* dso) { load_symbols(*dso); },
                                        flow::node_priority_t{2}};
};

// A snapshot is a recording too. Its tasks become history that is older than any sample.
// Returns its host.
std::string start_from_snapshot(Input& input, Session& session, DsoLease& dsos, Machines& machines) {
  auto* snapshot = std::get_if<Recording>(&input.content());
  const Plan no_samples{.samples = false};
  input.naming_errors([&] {
    if (!snapshot || !snapshot->metadata.is_snapshot()) fail("it is not a file from perfmill snapshot");
    Stages stages(*snapshot, no_samples, session, *session.dictionary, dsos, machines, 0);
    FlowGraph(stages, session).run();
    for (const auto& damage : {snapshot->metadata.damage, std::move(stages.tracker).finish().damage})
      if (!damage.empty()) fail("{}", damage.front());
  });
  return snapshot->metadata.hostname;
}

}  // namespace

Profile read_recording(Recording& recording, const Plan& plan, Session& session,
                       const std::shared_ptr<Dictionary>& dictionary) {
  DsoLease dsos(session.dsos, session.tuning.symbol_budget);
  const auto owned_machines =
      std::make_shared<Machines>(session.tuning.shards, dsos, session.dictionary->strings);
  Machines& machines = *owned_machines;

  const std::string snapshot_host =
      session.snapshot ? start_from_snapshot(*session.snapshot, session, dsos, machines) : "";
  Stages stages(recording, plan, session, *dictionary, dsos, machines, 1);

  FlowGraph(stages, session).run();

  // History is complete now, and no shard writes any more.
  const StageTimer timer(session.timings, Stage::merge);
  Profile profile{dictionary, plan};
  profile.history = owned_machines;
  profile.store = merge_rows(stages.samples.take_rows());
  const StatSetup stat_setup = stages.tracker.stat_setup();
  describe_recording(recording, std::move(stages.tracker).finish(), stat_setup, machines.host, profile);
  if (const std::string& host = recording.metadata.hostname;
      !host.empty() && !snapshot_host.empty() && host != snapshot_host)
    profile.inputs.front().warnings.push_back(
        fmt::format("it is from {}, but the tasks of --tasks-from are from {}", host, snapshot_host));
  profile.inputs.front().unwind_ends = stages.samples.unwind_ends();
  std::vector<Buffer<CountRow>> counts;
  for (CountShard& shard : stages.counts) counts.push_back(std::move(shard).take_rows());
  profile.inputs.front().shadow_stats.counts = merge_counts(std::move(counts));
  return profile;
}

}  // namespace perfmill
