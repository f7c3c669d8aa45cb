#pragma once

#include "stages/decode_side_band.h"
#include "stages/recent_samples.h"
#include "stages/sample_fields.h"
#include "stages/stack_builder.h"

namespace perfmill {

// Makes rows of samples, for one thread at a time. It is all here so that its loop is compiled as one.
class ShardWorker {
 public:
  ShardWorker(StageContext& context, const Machines& machines, std::span<const TimeRange> time_ranges)
      : context_(context),
        plan_(context.plan),
        time_ranges_(time_ranges),
        counts_branches_(plan_.unit == SampleUnit::branch || plan_.unit == SampleUnit::sample_and_branch),
        field_count_(plan_.fields.size()),
        threads_(machines, plan_, context.dictionary.strings),
        frames_(context),
        stacks_(context, frames_),
        fields_(context, frames_, threads_.field_count()),
        recent_(plan_.stacks),
        branches_can_repeat_(plan_.unit == SampleUnit::branch && !plan_.stacks &&
                             fields_.are_all_of_branch()) {}

  // Then add_samples() takes each of them in turn.
  void begin_batch(const Chunk& chunk, std::span<const ShardSamples> shards) {
    chunk_ = &chunk;
    offsets_ = shards.front().offsets;
    taken_ = 0;
    if (shards.size() == 1) return;
    // In one list, so that the records of the next shard are on their way before this one ends.
    joined_offsets_.clear();
    for (const ShardSamples& samples : shards) joined_offsets_.append_range(samples.offsets);
    offsets_ = joined_offsets_;
  }

  void add_samples(const ShardSamples& samples, Hist& hist) {
    hist_ = &hist;
    first_delta_ = samples.first_deltas.data();
    with_constant_order(context_.metadata.order,
                        [&](auto order) { add_records<order>(samples.offsets.size()); });
    flush();
  }

  void end_batch() {
    recent_.end_batch();
    threads_.end_batch();
  }

  RowStore take_repeats() { return std::move(recent_).take_rows(); }

  const KnownThreads& threads() const { return threads_; }
  const StackBuilder& stacks() const { return stacks_; }

 private:
  template <std::endian Order>
  [[gnu::flatten]] void add_records(size_t count) {
    constexpr size_t lookahead = 16;
    const std::span<const uint32_t> offsets = offsets_.subspan(taken_);
    const EventIndex& events = context_.events;
    const Cursor stream(chunk_->bytes.context().substr(chunk_->bytes.begin()), Order);
    const uint64_t first_position = raw(chunk_->position_of(chunk_->bytes.begin()));
    const size_t more_lines =
        reads_whole_records()
            ? std::min<size_t>(chunk_->bytes.size() / chunk_->work->sample_count / cache_line, 12)
            : 0;
    const Chunk::SegmentStart* segment = chunk_->segment_starts.data();
    // The chunk has left the cache since decode saw it.
    const auto prefetch = [&](size_t index) {
      const char* record = stream.rest().data() + offsets[std::min(index, offsets.size() - 1)];
      prefetch_line(record);
      prefetch_line(record + cache_line * 3 / 4);
      prefetch_lines(record + cache_line * 7 / 4, more_lines);
    };
    for (size_t index = 0; taken_ == 0 && index < lookahead; ++index) prefetch(index);
    taken_ += count;
    for (size_t index = 0; index < count; ++index) {
      prefetch(index + lookahead);
      const size_t offset = offsets[index];
      while (offset > segment->end) ++segment;
      read_sample(Record::at(stream, offset));
      moment_ = {replay_time(sample_.time, events), StreamPosition{first_position + offset}};
      if (!is_one_row_ || segment->is_late(moment_)) [[unlikely]] {
        add_rare_record(*segment);
      } else {
        add_record();
      }
    }
    count_repeats();
  }

  bool reads_whole_records() const { return plan_.stacks || reads_rare_fields_; }

  void read_sample(const Record& record) {
    if (const uint32_t event = context_.events.of_sample(record); event != event_ || !layout_) [[unlikely]]
      change_event(event);
    const bool is_whole = reads_rare_fields_ ? layout_->parse(record, sample_).has_value()
                                             : layout_->parse_common_fields(record, sample_).has_value();
    if (!is_whole) refuse_changed_input();
  }

  [[gnu::noinline]] void change_event(uint32_t event) {
    if (event == EventIndex::unknown) refuse_changed_input();
    event_ = event;
    layout_ = &context_.events.layout(event);
    sample_ = {};
    const Attr& attr = layout_->attr();
    is_one_row_ = !attr.samples(PERF_SAMPLE_READ) && !counts_branches_;
    reads_rare_fields_ = layout_->has_rare_fields() && (plan_.stacks || !fields_.empty() || !is_one_row_ ||
                                                        plan_.unit == SampleUnit::memory_access);
    can_repeat_ = fields_.empty() && !(plan_.stacks && (attr.has_user_stack() || attr.has_lbr_call_stack() ||
                                                        attr.has(AttrFlag::defer_callchain)));
  }

  void add_record() {
    if (!is_in_time_ranges()) return;
    thread_ = &threads_.find(sample_, moment_);
    if (!can_repeat_ || !recent_.is_on()) return add_row();
    if (recent_.propose(sample_key(), period_of(sample_.period), moment_)) count_repeats();
  }

  void add_row() {
    Row& row = start_row(event_, period_of(sample_.period));
    if (thread_->needs_stacks) {
      row.frame_count += build_stack(row.frames().data());
    } else {
      frames_.request_sampled(scopes().of(sample_.mode), sample_.ip, row.frames().data(), false);
    }
    if (rows_.finish(row)) flush();
  }

  RecentSamples::Key sample_key() const {
    const Bytes chain = sample_.callchain.rest();
    const Digest calls = thread_->needs_stacks ? digest_bytes(chain.data(), chain.size()) : Digest{};
    return repeat_key({calls.low + raw(sample_.ip), calls.high}, event_, 0);
  }

  RecentSamples::Key repeat_key(const Digest& addresses, uint32_t event, uint32_t branch) const {
    const Digest& thread = thread_->digest();
    return {{addresses.low + thread.low, addresses.high + thread.high},
            (event + 1) << 3 | raw(sample_.mode),
            branch};
  }

  // Those that turn out to be new are read again, while their records are still cached.
  [[gnu::noinline, gnu::flatten]] void count_repeats() {
    const Cursor stream(chunk_->bytes.context(), context_.metadata.order);
    for (const RecentSamples::Candidate& fresh : recent_.count_repeats()) {
      read_sample(Record::at(stream, raw(fresh.moment.position) - raw(chunk_->position_of(0))));
      moment_ = fresh.moment;
      thread_ = &threads_.find(sample_, moment_);
      recent_.expect(fresh.key, rows_.waiting_count());
      add_row();
    }
  }

  // One that is late, or gives a row for each counter of a group or for each branch.
  [[gnu::noinline, gnu::flatten]] void add_rare_record(const Chunk::SegmentStart& segment) {
    const bool has_counters = layout_->attr().samples(PERF_SAMPLE_READ);
    const uint32_t first_delta = has_counters ? *first_delta_++ : 0;
    if (!is_in_time_ranges()) return;
    thread_ = segment.is_late(moment_) ? &thread_of_late_sample(segment) : &threads_.find(sample_, moment_);
    if (is_one_row_) return add_row();
    shared_stack_ = {};
    if (thread_->needs_stacks) {
      shared_frames_.resize(Row::max_frames);
      shared_stack_ = std::span(shared_frames_).subspan(1, build_stack(shared_frames_.data()));
      frames_.settle();
    }
    if (!has_counters) return add_sample_and_branches(event_, sample_.period);
    add_counters(std::span(chunk_->work->counter_deltas).subspan(first_delta));
  }

  [[gnu::noinline]] const KnownThread& thread_of_late_sample(const Chunk::SegmentStart& segment) {
    late_thread_ = threads_.find(sample_, {segment.released, segment.late_order->position_of(moment_)});
    late_thread_.is_for_late_sample = true;
    moment_.time = segment.released;
    return late_thread_;
  }

  void add_counters(std::span<const uint64_t> deltas) {
    const size_t count = sample_.counter_count;
    // A thread's own counters start from zero, whatever they read when another had its tid.
    const bool are_new =
        count > 0 && layout_->attr().has(AttrFlag::inherit) &&
        thread_->view.was_born_between(Timestamp{raw(sample_.time) - deltas[count]}, sample_.time);
    for (size_t index = 0; index < count; ++index) {
      const CounterValue counter = layout_->counter(sample_, index);
      const uint32_t member = context_.events.of_id(counter.id);
      const uint64_t delta = are_new ? counter.value : deltas[index];
      // A counter that went backwards lost a sample to damage, or was reset.
      if (member != EventIndex::unknown && static_cast<int64_t>(delta) > 0)
        add_sample_and_branches(member, delta);
    }
  }

  void add_sample_and_branches(uint32_t event, uint64_t period) {
    if (plan_.unit != SampleUnit::branch)
      add_row_with_shared_stack(start_row(event, period_of(period)), scopes().of(sample_.mode), sample_.ip);
    // An LBR call stack comes in the same field.
    if (!counts_branches_ || !layout_->attr().has_branches()) return;
    const bool can_repeat = branches_can_repeat_ && recent_.is_on() && !thread_->is_for_late_sample;
    for (uint32_t index = 0; index < sample_.branch_count(); ++index) {
      if (!can_repeat) {
        add_branch(event, index);
      } else if (recent_.propose(branch_key(event, index), 1, moment_)) {
        count_repeated_branches(event);
      }
    }
    if (can_repeat) count_repeated_branches(event);
  }

  void count_repeated_branches(uint32_t event) {
    for (const RecentSamples::Candidate& fresh : recent_.count_repeats()) {
      recent_.expect(fresh.key, rows_.waiting_count());
      add_branch(event, fresh.key.branch);
    }
  }

  void add_branch(uint32_t event, size_t index) {
    const Branch branch = sample_.branch(index);
    // As in perf, a branch counts for its target.
    add_row_with_shared_stack(start_row(event, 1, &branch), fields_.branch_scope(scopes(), branch.to),
                              branch.to);
  }

  RecentSamples::Key branch_key(uint32_t event, uint32_t index) const {
    const char* words = sample_.branches.rest().data() + 3 * sizeof(uint64_t) * index;
    return repeat_key(plan_.fields.has(Field::branch_flags) ? digest_bytes(words, 3 * sizeof(uint64_t))
                                                            : digest_bytes(words, 2 * sizeof(uint64_t)),
                      event, index);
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
  Row& start_row(uint32_t event, uint64_t period, const Branch* branch = nullptr) {
    Row& row = rows_.start(field_count_);
    row.period = period;
    row.samples = 1;
    row.first = moment_;
    row.event = event;
    row.frame_count = 1;
    std::memcpy(row.fields().data(), thread_->fields.data(), sizeof thread_->fields);
    if (!fields_.empty()) fields_.fill({sample_, *thread_, event_, branch}, row);
    return row;
  }

  uint16_t build_stack(FrameId* frames) {
    const Attr& attr = layout_->attr();
    return static_cast<uint16_t>(stacks_.build(
        attr, sample_, scopes(), attr.has(AttrFlag::defer_callchain) ? deferred_chain() : nullptr, frames));
  }

  [[gnu::noinline]] void flush() {
    frames_.settle();
    recent_.learn(rows_.flush(*hist_));
  }

  bool is_in_time_ranges() const {
    if (time_ranges_.empty() || sample_.time == Timestamp{}) return true;
    const auto next = std::ranges::upper_bound(time_ranges_, sample_.time, {}, &TimeRange::first);
    return next != time_ranges_.begin() && sample_.time <= std::prev(next)->last;
  }

  SampleScopes scopes() const { return thread_->scopes(sample_.mode); }

  [[gnu::noinline]] const StackBuilder::Deferred* deferred_chain() {
    const std::optional<uint64_t> cookie = sample_.deferred_cookie();
    if (!cookie) return nullptr;
    const std::optional<DeferredChain> chain =
        chunk_->deferred_chain(moment_.position, {sample_.tid, *cookie});
    if (!chain) return nullptr;
    deferred_ = {Cursor(chain->frames, context_.metadata.order), thread_->scopes(CpuMode::user)};
    // A sample inside execve returns to another program.
    if (Validity ignored; !thread_->validity.contains(chain->moment))
      deferred_.scopes.user = thread_->view.maps_as_of(chain->moment, ignored);
    return &deferred_;
  }

  StageContext& context_;
  const Plan& plan_;
  const std::span<const TimeRange> time_ranges_;
  const bool counts_branches_;
  const size_t field_count_;
  KnownThreads threads_;
  FrameResolver frames_;
  StackBuilder stacks_;
  SampleFields fields_;
  HistWriter rows_;
  RecentSamples recent_;
  const bool branches_can_repeat_;  // a row follows from its thread and its branch alone

  // Of the batch.
  const Chunk* chunk_ = nullptr;
  std::span<const uint32_t> offsets_;
  std::vector<uint32_t> joined_offsets_;
  size_t taken_ = 0;  // of offsets_

  // Of the shard.
  Hist* hist_ = nullptr;
  const uint32_t* first_delta_ = nullptr;

  // Of the event.
  uint32_t event_ = EventIndex::unknown;
  const SampleLayout* layout_ = nullptr;
  bool is_one_row_ = false;
  bool reads_rare_fields_ = false;
  bool can_repeat_ = false;  // a row follows from its thread, address and call chain alone

  // Of the sample.
  Sample sample_;
  Moment moment_;
  const KnownThread* thread_ = nullptr;
  KnownThread late_thread_;
  StackBuilder::Deferred deferred_;
  Buffer<FrameId> shared_frames_;
  std::span<const FrameId> shared_stack_;
};

}  // namespace perfmill
