#include "stages/shard.h"

#include "core/format/tracepoints.h"
#include "stages/decode_side_band.h"
#include "stages/known_threads.h"
#include "stages/recent_samples.h"
#include "stages/stack_builder.h"

namespace perfmill {
namespace {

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
        time_ranges_(time_ranges),
        counts_branches_(plan_.unit == SampleUnit::branch || plan_.unit == SampleUnit::sample_and_branch),
        fields_(plan_.fields.list()),
        threads_(machines, plan_.fields, context.dictionary.strings),
        frames_(context),
        stacks_(context, frames_),
        recent_(plan_.stacks) {}

  void add_samples(const Chunk& chunk, const ShardSamples& samples, Hist& hist) {
    hist_ = &hist;
    chunk_ = &chunk;
    first_delta_ = samples.first_deltas.data();
    with_constant_order(context_.metadata.order, [&](auto order) { add_records<order>(samples.offsets); });
    flush();
  }

  void end_batch() {
    recent_.end_batch();
    // More history may have come by the next.
    threads_.forget();
  }

  RowStore take_repeats() { return std::move(recent_).take_rows(); }

  const KnownThreads& threads() const { return threads_; }
  const StackBuilder& stacks() const { return stacks_; }

 private:
  template <std::endian Order>
  [[gnu::flatten]] void add_records(std::span<const uint32_t> offsets) {
    constexpr size_t lookahead = 16;
    const EventIndex& events = context_.events;
    const Cursor stream(chunk_->bytes.context().substr(chunk_->bytes.begin()), Order);
    const uint64_t first_position = raw(chunk_->position_of(chunk_->bytes.begin()));
    const size_t more_lines =
        plan_.stacks ? std::min<size_t>(chunk_->bytes.size() / chunk_->work->sample_count / cache_line, 12)
                     : 0;
    const Chunk::SegmentStart* segment = chunk_->segment_starts.data();
    for (size_t index = 0; index < offsets.size(); ++index) {
      // The chunk has left the cache since decode saw it.
      const char* upcoming = stream.rest().data() + offsets[std::min(index + lookahead, offsets.size() - 1)];
      prefetch_line(upcoming);
      prefetch_line(upcoming + cache_line * 3 / 4);
      prefetch_lines(upcoming + cache_line * 7 / 4, more_lines);

      const size_t offset = offsets[index];
      while (offset > segment->end) ++segment;
      const Record record = Record::at(stream, offset);
      if (const uint32_t event = events.of_sample(record); event != event_) [[unlikely]]
        change_event(event);
      if (!layout_->parse(record, sample_)) refuse_changed_input();
      moment_ = {std::max(replay_time(sample_.time, events), segment->released),
                 StreamPosition{first_position + offset}};
      add_record();
    }
  }

  [[noreturn, gnu::noinline]] static void refuse_changed_input() {
    fail("it changed while it was being read");
  }

  [[gnu::noinline]] void change_event(uint32_t event) {
    if (event == EventIndex::unknown) refuse_changed_input();
    event_ = event;
    layout_ = &context_.events.layout(event);
    sample_ = {};
    const Attr& attr = layout_->attr();
    is_one_row_ = !attr.samples(PERF_SAMPLE_READ) && !counts_branches_;
    can_repeat_ = fields_.size() == threads_.field_count() &&
                  !(plan_.stacks && (attr.has_user_stack() || attr.has_lbr_call_stack() ||
                                     attr.has(AttrFlag::defer_callchain)));
  }

  void add_record() {
    if (!is_one_row_) [[unlikely]]
      return add_rows_that_share_a_stack();
    if (!is_in_time_ranges()) return;
    thread_ = &threads_.find(sample_, moment_);
    if (can_repeat_ && recent_.is_on() && add_as_repeat()) return;
    Row& row = start_row(static_cast<uint32_t>(event_), period_of(sample_.period));
    if (plan_.stacks) {
      row.frame_count += build_stack(row.frames().data());
    } else {
      frames_.request_sampled(scopes().of(sample_.mode), sample_.ip, row.frames().data(), false);
    }
    if (rows_.finish(row)) flush();
  }

  bool add_as_repeat() {
    const Bytes chain = sample_.callchain.rest();
    const Digest calls = plan_.stacks ? digest_bytes(chain.data(), chain.size()) : Digest{};
    const RecentSamples::Key key{
        {calls.low + thread_->digest.low + raw(sample_.ip), calls.high + thread_->digest.high},
        static_cast<uint32_t>((event_ + 1) << 3 | raw(sample_.mode))};
    Row* row = recent_.find(key);
    if (row) {
      row->absorb({period_of(sample_.period), 1, moment_});
    } else {
      recent_.expect(key, rows_.waiting_count());
    }
    return row != nullptr;
  }

  // One for each counter of a group, and for each branch.
  [[gnu::noinline]] void add_rows_that_share_a_stack() {
    const bool has_counters = layout_->attr().samples(PERF_SAMPLE_READ);
    const auto deltas = has_counters ? std::span(chunk_->work->counter_deltas)
                                           .subspan(*first_delta_++, layout_->counter_count(sample_))
                                     : std::span<uint64_t>();
    if (!is_in_time_ranges()) return;
    thread_ = &threads_.find(sample_, moment_);
    if (plan_.stacks) {
      shared_frames_.resize(Row::max_frames);
      shared_stack_ = std::span(shared_frames_).subspan(1, build_stack(shared_frames_.data()));
      frames_.settle();
    }
    if (!has_counters) add_sample_and_branches(static_cast<uint32_t>(event_), sample_.period);
    for (size_t index = 0; index < deltas.size(); ++index) {
      const uint32_t member = context_.events.of_id(layout_->counter(sample_, index).id);
      // A counter that went backwards lost a sample to damage, or was reset.
      if (member != EventIndex::unknown && static_cast<int64_t>(deltas[index]) > 0)
        add_sample_and_branches(member, deltas[index]);
    }
  }

  void add_sample_and_branches(uint32_t event, uint64_t period) {
    if (plan_.unit != SampleUnit::branch)
      add_row_with_shared_stack(start_row(event, period_of(period)), scopes().of(sample_.mode), sample_.ip);
    for (size_t index = 0; counts_branches_ && index < sample_.branch_count(); ++index) {
      const Branch& branch = branch_.emplace(sample_.branch(index));
      target_scope_ = branch_scope(branch.to);
      // As in perf, a branch counts for its target.
      add_row_with_shared_stack(start_row(event, 1), target_scope_, branch.to);
    }
    branch_.reset();
  }

  void add_row_with_shared_stack(Row& row, const AddressScope& scope, Address own) {
    frames_.request_sampled(scope, own, row.frames().data(), false);
    row.frame_count += static_cast<uint16_t>(shared_stack_.size());
    std::ranges::copy(shared_stack_, row.frames().begin() + 1);
    if (rows_.finish(row)) flush();
  }

  uint64_t period_of(uint64_t recorded) const {
    return plan_.unit == SampleUnit::memory_access ? std::max<uint64_t>(sample_.weight, 1) : recorded;
  }

  // With room for its own frame.
  Row& start_row(uint32_t event, uint64_t period) {
    Row& row = rows_.start(fields_.size());
    row.period = period;
    row.samples = 1;
    row.first = moment_;
    row.event = event;
    row.frame_count = 1;
    std::memcpy(row.fields().data(), thread_->fields.data(), sizeof thread_->fields);
    for (size_t index = threads_.field_count(); index < fields_.size(); ++index)
      fill(fields_[index], event, row.fields()[index]);
    return row;
  }

  uint16_t build_stack(FrameId* frames) {
    const Attr& attr = layout_->attr();
    return static_cast<uint16_t>(stacks_.build(
        attr, sample_, scopes(), attr.has(AttrFlag::defer_callchain) ? deferred_frames() : nullptr, frames));
  }

  [[gnu::noinline]] void flush() {
    frames_.settle();
    recent_.learn(rows_.flush(*hist_));
  }

  bool is_in_time_ranges() const {
    return time_ranges_.empty() || sample_.time == Timestamp{} ||
           std::ranges::any_of(time_ranges_, [&](const TimeRange& range) {
             return range.first <= sample_.time && sample_.time <= range.last;
           });
  }

  SampleScopes scopes() const { return {thread_->user_maps, thread_->kernel_maps, sample_.mode}; }

  [[gnu::noinline]] const Cursor* deferred_frames() {
    const std::optional<uint64_t> cookie = sample_.deferred_cookie();
    if (!cookie) return nullptr;
    const auto chain = chunk_->deferred_chains.find({sample_.tid, *cookie});
    if (chain == chunk_->deferred_chains.end() || chain->second->moment < moment_) return nullptr;
    deferred_ = Cursor(chain->second->frames, context_.metadata.order);
    return &deferred_;
  }

  [[gnu::noinline]] void fill(Field field, uint32_t event, uint64_t& value) {
    if (field == Field::data_address)
      return frames_.request_field(scopes().of(sample_.mode), sample_.data_address, value);
    if (field == Field::branch_from && branch_)
      return frames_.request_field(branch_scope(branch_->from), branch_->from, value);
    if (field == Field::branch_to && branch_) return frames_.request_field(target_scope_, branch_->to, value);
    value = value_of(field, event);
  }

  uint64_t value_of(Field field, uint32_t event) {
    const std::vector<CpuPlace>& cpus = context_.metadata.cpus;
    const auto cpu = static_cast<uint32_t>(sample_.cpu);
    switch (field) {
      case Field::cgroup: return sample_.cgroup;
      case Field::cpu: return cpu;
      case Field::socket: return static_cast<uint32_t>(cpu < cpus.size() ? cpus[cpu].socket : -1);
      case Field::time: return raw(sample_.time) / plan_.time_quantum * plan_.time_quantum;
      case Field::cgroup_namespace: return raw(thread_->view.state.cgroup_namespace);
      case Field::weight: return sample_.weight;
      case Field::instruction_latency: return sample_.instruction_latency;
      case Field::pipeline_cycles: return sample_.pipeline_cycles;
      case Field::transaction: return sample_.transaction;
      case Field::trace: return raw(trace_text(context_.events.layout(event).attr()));
      case Field::code_page_size: return sample_.code_page_size;

      case Field::branch_flags: return branch_ ? pack_branch_flags(*branch_) : not_a_branch;

      case Field::data_source: return sample_.data_source;
      case Field::physical_address: return sample_.physical_address;
      case Field::data_page_size: return sample_.data_page_size;
      default: return 0;  // KnownThread and fill() have the others
    }
  }

  // A branch record does not say whose address it holds.
  AddressScope branch_scope(Address address) {
    for (const CpuMode mode : {CpuMode::user, CpuMode::kernel})
      if (const AddressScope scope = scopes().of(mode); frames_.find_map(scope, address)) return scope;
    return {};
  }

  StringId trace_text(const Attr& attr) {
    if (attr.type != PERF_TYPE_TRACEPOINT) return StringId::none;
    if (!tracepoints_) tracepoints_ = std::make_unique<Tracepoints>(context_.metadata);
    return traces_.get(1, tracepoints_->hash_of_text(attr.config, sample_.raw), [&] {
      return context_.dictionary.strings.intern(tracepoints_->print(attr.config, sample_.raw));
    });
  }

  StageContext& context_;
  const Plan& plan_;
  const std::span<const TimeRange> time_ranges_;
  const bool counts_branches_;
  const std::vector<Field> fields_;
  KnownThreads threads_;
  FrameResolver frames_;
  StackBuilder stacks_;
  HistWriter rows_;
  RecentSamples recent_;
  std::unique_ptr<Tracepoints> tracepoints_;
  DirectCache<StringId, 18> traces_;

  // Of the batch.
  const Chunk* chunk_ = nullptr;
  Hist* hist_ = nullptr;
  const uint32_t* first_delta_ = nullptr;

  // Of the event.
  uint64_t event_ = UINT64_MAX;
  const SampleLayout* layout_ = nullptr;
  bool is_one_row_ = false;
  bool can_repeat_ = false;  // a row follows from its thread, address and call chain alone

  // Of the sample.
  Sample sample_;
  Moment moment_;
  const KnownThread* thread_ = nullptr;

  Cursor deferred_;
  Buffer<FrameId> shared_frames_;
  std::span<const FrameId> shared_stack_;
  std::optional<Branch> branch_;
  AddressScope target_scope_;
};

SampleShards::SampleShards(StageContext& context, const Machines& machines)
    : context_(context),
      machines_(machines),
      time_ranges_(
          context.plan.time_filter.ranges({context.metadata.first_sample, context.metadata.last_sample})),
      hists_(context.tuning.shards) {}

SampleShards::~SampleShards() = default;

void SampleShards::add_batch(const Chunk& chunk, ShardRange shards) {
  const auto worker =
      workers_.borrow([&] { return std::make_unique<ShardWorker>(context_, machines_, time_ranges_); });
  for (size_t shard = shards.begin; shard < shards.end; ++shard)
    if (const ShardSamples& samples = chunk.work->samples[shard]; !samples.offsets.empty())
      worker->add_samples(chunk, samples, *hists_[shard].borrow([] { return std::make_unique<Hist>(); }));
  worker->end_batch();
}

std::vector<RowStore> SampleShards::take_rows() {
  std::vector<RowStore> stores;
  for (Pool<Hist>& pool : hists_)
    for (const std::unique_ptr<Hist>& hist : pool.take_all()) stores.push_back(std::move(*hist).take_rows());
  bool names_late = context_.plan.fields.has(Field::cgroup);
  for (const std::unique_ptr<ShardWorker>& worker : workers_.take_all()) {
    stores.push_back(worker->take_repeats());
    names_late |= worker->threads().has_met_unnamed();
    std::ranges::transform(unwind_ends_, worker->stacks().unwind_ends(), unwind_ends_.begin(), std::plus{});
  }
  const std::vector<Field> fields = context_.plan.fields.list();
  for_each_index(names_late ? stores.size() : 0, 1, [&](size_t index) {
    const Buffer<Row*>& rows = stores[index].rows;
    for_each_index(rows.size(), 16384, [&](size_t row) {
      if (row + 16 < rows.size()) prefetch_line(rows[row + 16] + 1);
      name_late(*rows[row], fields);
    });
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
      value = raw(late_name(fields[index], value, machines_.host, strings));
    }
  }
}

std::vector<ShardRange> batches_of(const ShardWork& work) {
  constexpr size_t worth_a_task = 4096;
  std::vector<ShardRange> batches;
  size_t size = worth_a_task;
  for (size_t shard = 0; shard < work.samples.size(); ++shard) {
    if (work.samples[shard].offsets.empty()) continue;
    if (size >= worth_a_task) {
      batches.push_back({shard, shard});
      size = 0;
    }
    size += work.samples[shard].offsets.size();
    batches.back().end = shard + 1;
  }
  return batches;
}

}  // namespace perfmill
