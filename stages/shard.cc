#include "stages/shard.h"

#include "core/format/tracepoints.h"
#include "stages/decode_side_band.h"
#include "stages/stack_builder.h"

namespace perfmill {
namespace {

// A first COMM names earlier samples too, and a thread's last name is known only at the end. Until
// then such a field holds the life, marked with this bit.
constexpr uint64_t unnamed_life = uint64_t{1} << 63;

StringId placeholder_name(Tid tid, StringTable& strings) {
  return strings.intern(fmt::format(":{}", raw(tid)));
}

uint64_t pack_branch_flags(const Branch& branch) {
  return uint64_t{branch.cycles} << branch_cycles_shift | (branch.mispredicted ? branch_mispredicted : 0) |
         (branch.predicted ? branch_predicted : 0) | (branch.in_transaction ? branch_in_transaction : 0) |
         (branch.aborted ? branch_aborted : 0);
}

}  // namespace

// One thread's caches and scratch space.
class ShardWorker {
 public:
  ShardWorker(StageContext& context, const Machines& machines, std::span<const TimeRange> time_ranges)
      : context_(context),
        plan_(context.plan),
        machines_(machines),
        time_ranges_(time_ranges),
        fields_(plan_.fields.list()),
        frames_(context),
        stacks_(context, frames_) {}

  void add_batch(const Chunk& chunk, const SampleRuns& samples, Hist& hist) {
    hist_ = &hist;
    chunk_ = &chunk;
    upcoming_ = samples.offsets;
    for (const RecordRun& run : samples.runs) add_run(run);
    flush();
    // More history may have come by the next batch.
    for (KnownThread* known : std::exchange(known_in_use_, {})) *known = {};
    kernel_validity_ = {never};
  }

  const StackBuilder& stacks() const { return stacks_; }

 private:
  struct KnownThread {
    Pid pid{};
    const Machine* machine = nullptr;
    ThreadView view;
  };

  void add_run(const RecordRun& run) {
    const EventIndex& events = context_.events;
    const Cursor stream(chunk_->bytes.context(), context_.metadata.order);
    const Timestamp released = chunk_->segment_starts[run.segment].released;
    const uint64_t* deltas = chunk_->work->counter_deltas.data() + run.first_delta;
    const size_t end = chunk_->bytes.begin() + run.end;
    for (size_t offset = chunk_->bytes.begin() + run.begin; offset < end;) {
      const Record record = Record::at(stream, offset);
      prefetch_upcoming(stream.rest().substr(chunk_->bytes.begin()));
      const uint32_t event = events.of_sample(record);
      if (event == EventIndex::unknown) fail("it changed while it was being read");
      if (std::exchange(last_event_, event) != event) sample_ = {};
      const SampleLayout& layout = events.layout(event);
      if (!layout.parse(record, sample_)) fail("it changed while it was being read");
      moment_ = {std::max(replay_time(sample_.time, events), released), chunk_->position_of(offset)};
      offset += record.size;

      const bool has_counters = layout.attr().samples(PERF_SAMPLE_READ);
      const std::span counter_deltas(deltas, has_counters ? layout.counter_count(sample_) : 0);
      deltas += counter_deltas.size();
      if (!is_in_time_ranges()) continue;
      find_thread();
      attr_ = &layout.attr();
      has_one_row_ =
          !has_counters && plan_.unit != SampleUnit::branch && plan_.unit != SampleUnit::sample_and_branch;
      if (plan_.stacks && !has_one_row_) build_shared_stack();
      if (!has_counters) add_sample(event, sample_.period);
      for (size_t index = 0; index < counter_deltas.size(); ++index) {
        const uint32_t member = events.of_id(layout.counter(sample_, index).id);
        // A counter that went backwards lost a sample to damage, or was reset.
        if (member != EventIndex::unknown && static_cast<int64_t>(counter_deltas[index]) > 0)
          add_sample(member, counter_deltas[index]);
      }
    }
  }

  // The chunk has left the cache since decode saw it.
  void prefetch_upcoming(Bytes chunk) {
    constexpr size_t cache_line = 64;
    constexpr size_t lookahead = 12;
    if (upcoming_.size() > lookahead + 1) {
      const Bytes record = chunk.substr(
          upcoming_[lookahead],
          std::min<size_t>(upcoming_[lookahead + 1] - upcoming_[lookahead], plan_.stacks ? 640 : cache_line));
      for (size_t offset = 0; offset < record.size(); offset += cache_line)
        prefetch_line(record.data() + offset);
      prefetch_line(&record.back());
    }
    upcoming_ = upcoming_.subspan(upcoming_.empty() ? 0 : 1);
  }

  void flush() {
    frames_.settle();
    rows_.flush(*hist_);
  }

  void build_shared_stack() {
    shared_stack_.resize(StackBuilder::capacity);
    const size_t size =
        stacks_.build(*attr_, sample_, scopes_, deferred_frames(*attr_), shared_stack_.data());
    frames_.settle();
    shared_stack_.resize(size);
  }

  bool is_in_time_ranges() const {
    return time_ranges_.empty() || sample_.time == Timestamp{} ||
           std::ranges::any_of(time_ranges_, [&](const TimeRange& range) {
             return range.first <= sample_.time && sample_.time <= range.last;
           });
  }

  // Takes the partition's lock once per thread and batch, unless the thread changed meanwhile.
  [[gnu::always_inline]] void find_thread() {
    const auto* guest = is_guest(sample_.mode) ? machines_.guest(sample_.pid) : nullptr;
    const Machine& machine = guest ? guest->second : machines_.host;
    KnownThread& known = known_[static_cast<uint32_t>(sample_.tid) % known_.size()];
    if (known.machine != &machine || known.view.life.tid != sample_.tid || known.pid != sample_.pid ||
        !known.view.validity.contains(moment_)) [[unlikely]] {
      if (!known.machine) known_in_use_.push_back(&known);
      known = {sample_.pid, &machine, machine.view(sample_.pid, sample_.tid, moment_)};
      if (guest && known.view.state.comm == StringId::none)
        known.view.state.comm = placeholder_name(sample_.tid, context_.dictionary.strings);
    }
    thread_ = &known;
    if (kernel_machine_ != &machine || !kernel_validity_.contains(moment_)) [[unlikely]] {
      kernel_machine_ = &machine;
      kernel_maps_ = machine.kernel().as_of(moment_, kernel_validity_ = {});
    }
    scopes_ = {known.view.maps, is_guest(sample_.mode) && !guest ? nullptr : kernel_maps_, sample_.mode};
  }

  Cursor deferred_frames(const Attr& attr) const {
    const std::optional<uint64_t> cookie =
        attr.has(AttrFlag::defer_callchain) ? sample_.deferred_cookie() : std::nullopt;
    if (!cookie) return {};
    const auto chain = chunk_->deferred_chains.find({sample_.tid, *cookie});
    if (chain == chunk_->deferred_chains.end() || chain->second->moment < moment_) return {};
    return Cursor(chain->second->frames, context_.metadata.order);
  }

  void add_sample(uint32_t event, uint64_t period) {
    branch_.reset();
    if (plan_.unit != SampleUnit::branch) [[likely]]
      add_row(event,
              plan_.unit == SampleUnit::memory_access ? std::max<uint64_t>(sample_.weight, 1) : period);
    if (plan_.unit != SampleUnit::branch && plan_.unit != SampleUnit::sample_and_branch) return;
    for (size_t index = 0; index < sample_.branch_count(); ++index) {
      branch_ = sample_.branch(index);
      add_row(event, 1);
    }
  }

  void add_row(uint32_t event, uint64_t period) {
    Row& row = rows_.start(fields_.size());
    row.period = period;
    row.samples = 1;
    row.first = moment_;
    row.event = event;
    for (size_t index = 0; index < fields_.size(); ++index)
      row.fields()[index] = fields_[index] == Field::comm ? comm() : value_of(fields_[index], event);
    FrameId* const frames = row.frames().data();
    // As in perf, a branch counts for its target.
    const Address own = branch_ ? branch_->to : sample_.ip;
    frames_.request({branch_ ? branch_scope(own) : scopes_.of(sample_.mode), FrameResolver::Use::own_frame},
                    own, frames[0]);
    size_t depth = 0;
    if (plan_.stacks && has_one_row_) {
      depth = stacks_.build(*attr_, sample_, scopes_, deferred_frames(*attr_), frames + 1);
    } else if (plan_.stacks) {
      depth = shared_stack_.size();
      std::ranges::copy(shared_stack_, frames + 1);
    }
    row.frame_count = static_cast<uint16_t>(1 + depth);
    if (rows_.finish(row)) flush();
  }

  uint64_t comm() const {
    const ThreadView& thread = thread_->view;
    return thread.state.comm != StringId::none ? raw(thread.state.comm) : unnamed_life | thread.life.packed();
  }

  uint64_t last_name_of(LifeId life) const {
    return thread_->machine == &machines_.host ? unnamed_life | life.packed() : comm();
  }

  [[gnu::noinline]] uint64_t value_of(Field field, uint32_t event) {
    const ThreadView& thread = thread_->view;
    const std::vector<CpuPlace>& cpus = context_.metadata.cpus;
    const auto cpu = static_cast<uint32_t>(sample_.cpu);
    switch (field) {
      case Field::comm: return comm();
      case Field::tid: return static_cast<uint32_t>(sample_.tid);
      case Field::thread_name: return last_name_of(thread.life);
      case Field::pid: return static_cast<uint32_t>(thread.pid);
      case Field::process_name: return last_name_of(thread.leader);
      case Field::cgroup: return sample_.cgroup;
      case Field::cpu: return cpu;
      case Field::socket: return static_cast<uint32_t>(cpu < cpus.size() ? cpus[cpu].socket : -1);
      case Field::time: return raw(sample_.time) / plan_.time_quantum * plan_.time_quantum;
      case Field::cgroup_namespace: return raw(thread.state.cgroup_namespace);
      case Field::weight: return sample_.weight;
      case Field::instruction_latency: return sample_.instruction_latency;
      case Field::pipeline_cycles: return sample_.pipeline_cycles;
      case Field::transaction: return sample_.transaction;
      case Field::trace: return raw(trace_text(context_.events.layout(event).attr()));
      case Field::code_page_size: return sample_.code_page_size;
      case Field::branch_from: return branch_ ? raw(branch_frame(branch_->from)) : 0;
      case Field::branch_to: return branch_ ? raw(branch_frame(branch_->to)) : 0;
      case Field::branch_flags: return branch_ ? pack_branch_flags(*branch_) : not_a_branch;
      case Field::data_address: return raw(field_frame(scopes_.of(sample_.mode), sample_.data_address));
      case Field::data_source: return sample_.data_source;
      case Field::physical_address: return sample_.physical_address;
      case Field::data_page_size: return sample_.data_page_size;
    }
    return 0;
  }

  FrameId field_frame(const AddressScope& scope, Address address) {
    return frames_.frame(FrameResolver::Lookup(scope, FrameResolver::Use::field), address);
  }

  // A branch record does not say whose address it holds.
  AddressScope branch_scope(Address address) const {
    for (const CpuMode mode : {CpuMode::user, CpuMode::kernel})
      if (const AddressScope scope = scopes_.of(mode); FrameResolver::find_map(scope, address)) return scope;
    return {};
  }

  FrameId branch_frame(Address address) { return field_frame(branch_scope(address), address); }

  StringId trace_text(const Attr& attr) {
    if (attr.type != PERF_TYPE_TRACEPOINT) return StringId::none;
    if (!tracepoints_) tracepoints_ = std::make_unique<Tracepoints>(context_.metadata);
    return traces_.get(1, hash_bytes(sample_.raw), [&] {
      return context_.dictionary.strings.intern(tracepoints_->print(attr.config, sample_.raw));
    });
  }

  StageContext& context_;
  const Plan& plan_;
  const Machines& machines_;
  const std::span<const TimeRange> time_ranges_;
  const std::vector<Field> fields_;
  FrameResolver frames_;
  StackBuilder stacks_;
  HistWriter rows_;
  std::unique_ptr<Tracepoints> tracepoints_;
  DirectCache<StringId, 12> traces_;

  // Of the batch.
  const Chunk* chunk_ = nullptr;
  Hist* hist_ = nullptr;
  std::span<const uint32_t> upcoming_;
  std::array<KnownThread, 512> known_;
  std::vector<KnownThread*> known_in_use_;
  const Machine* kernel_machine_ = nullptr;
  const MapVersion* kernel_maps_ = nullptr;
  Validity kernel_validity_;

  // Of the sample.
  uint32_t last_event_ = 0;
  Sample sample_;
  Moment moment_;
  const KnownThread* thread_ = nullptr;
  SampleScopes scopes_;
  const Attr* attr_ = nullptr;
  bool has_one_row_ = true;
  Buffer<FrameId> shared_stack_;
  std::optional<Branch> branch_;
};

SampleShards::SampleShards(StageContext& context, const Machines& machines)
    : context_(context),
      machines_(machines),
      time_ranges_(
          context.plan.time_filter.ranges({context.metadata.first_sample, context.metadata.last_sample})),
      hists_(context.tuning.shards) {}

SampleShards::~SampleShards() = default;

void SampleShards::add_batch(const Chunk& chunk, size_t shard) {
  const auto hist = hists_[shard].borrow([] { return std::make_unique<Hist>(); });
  workers_.local(context_, machines_, time_ranges_).add_batch(chunk, chunk.work->samples[shard], *hist);
}

std::vector<RowStore> SampleShards::take_rows() {
  std::vector<RowStore> stores;
  for (Pool<Hist>& pool : hists_)
    for (const std::unique_ptr<Hist>& hist : pool.take_all()) stores.push_back(std::move(*hist).take_rows());
  const std::vector<Field> fields = context_.plan.fields.list();
  for_each_index(stores.size(), 1, [&](size_t index) {
    const Buffer<Row*>& rows = stores[index].rows;
    for_each_index(rows.size(), 16384, [&](size_t row) { name_late(*rows[row], fields); });
  });
  return stores;
}

void SampleShards::name_late(Row& row, std::span<const Field> fields) const {
  StringTable& strings = context_.dictionary.strings;
  for (size_t index = 0; index < fields.size(); ++index) {
    uint64_t& value = row.fields()[index];
    if (fields[index] == Field::cgroup && value != 0) {
      const auto path = machines_.cgroup_paths.find(value);
      value = raw(path != machines_.cgroup_paths.end() ? path->second : strings.intern("unknown"));
    } else if (info_of(fields[index]).kind == FieldKind::string && (value & unnamed_life) != 0) {
      const Machine::Biography life = machines_.host.biography(LifeId::unpack(value & ~unnamed_life));
      const StringId name = fields[index] == Field::comm ? life.first_comm : life.last_comm;
      value = raw(name != StringId::none ? name : placeholder_name(life.tid, strings));
    }
  }
}

std::array<uint64_t, unwind_end_count> SampleShards::unwind_ends() const {
  std::array<uint64_t, unwind_end_count> ends{};
  for (const ShardWorker* worker : workers_.all())
    for (size_t end = 0; end < ends.size(); ++end) ends[end] += worker->stacks().unwind_ends()[end];
  return ends;
}

}  // namespace perfmill
