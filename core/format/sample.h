// SAMPLE records, and the trailer of ids that other kernel records carry.
#pragma once

#include <optional>

#include "core/format/attr.h"
#include "core/format/record.h"

namespace perfmill {

// Markers inside a call chain, which say whose addresses follow.
inline constexpr uint64_t lowest_chain_marker = PERF_CONTEXT_MAX;
inline constexpr uint64_t chain_marker_deferred = static_cast<uint64_t>(-640);

struct Branch {
  Address from{};
  Address to{};
  bool mispredicted = false;
  bool predicted = false;
  bool in_transaction = false;
  bool aborted = false;
  uint16_t cycles = 0;
};

struct CounterValue {
  uint64_t id = 0;
  uint64_t value = 0;
};

// The arrays are views of the record. Fields that the event does not sample keep these values.
struct Sample {
  CpuMode mode = CpuMode::unknown;
  Address ip{};
  Pid pid{-1};
  Tid tid{-1};
  Timestamp time{};
  uint64_t id = 0;
  int32_t cpu = -1;
  uint64_t period = 0;
  Address data_address{};
  Cursor callchain;

  Cursor counters;
  size_t counter_count = 0;
  Bytes raw;
  Cursor branches;
  uint64_t user_abi = 0;
  Cursor user_registers;
  Cursor user_stack;  // the part that the kernel filled
  uint64_t weight = 0;
  uint16_t instruction_latency = 0;
  uint16_t pipeline_cycles = 0;
  uint64_t data_source = 0;
  uint64_t transaction = 0;
  uint64_t physical_address = 0;
  uint64_t cgroup = 0;
  uint64_t data_page_size = 0;
  uint64_t code_page_size = 0;

  size_t branch_count() const { return branches.word_count() / 3; }
  Branch branch(size_t index) const {
    const uint64_t flags = branches.word(3 * index + 2);
    return {.from = Address{branches.word(3 * index)},
            .to = Address{branches.word(3 * index + 1)},
            .mispredicted = branches.bit_field(flags, 0, 1) != 0,
            .predicted = branches.bit_field(flags, 1, 1) != 0,
            .in_transaction = branches.bit_field(flags, 2, 1) != 0,
            .aborted = branches.bit_field(flags, 3, 1) != 0,
            .cycles = static_cast<uint16_t>(branches.bit_field(flags, 4, 16))};
  }

  // The cookie of the record that will bring this sample's user frames, if they were deferred.
  std::optional<uint64_t> deferred_cookie() const {
    const size_t count = callchain.word_count();
    if (count < 2 || callchain.word(count - 2) != chain_marker_deferred) return std::nullopt;
    return callchain.word(count - 1);
  }
};

// Where one event's samples keep their fields, worked out once.
class SampleLayout {
 public:
  // Refuses an attr with a field that we do not know, since the fields after it cannot be found.
  explicit SampleLayout(const Attr& attr);

  const Attr& attr() const { return attr_; }

  // Overwrites the fields that this event samples. Returns the bytes that are left over, or
  // nothing if the record is too short.
  [[gnu::always_inline]] std::optional<size_t> parse(const Record& record, Sample& sample) const {
    if (!has_rare_fields_) return parse_common_fields(record, sample);
    const size_t left_over = parse_rare_fields(record, sample);
    return left_over != too_short ? std::optional(left_over) : std::nullopt;
  }

  // All that there is to parse(), unless has_rare_fields(). A caller's compiler can drop what it does not
  // use.
  bool has_rare_fields() const { return has_rare_fields_; }
  [[gnu::always_inline]] std::optional<size_t> parse_common_fields(const Record& record,
                                                                   Sample& sample) const {
    Cursor in = record.body;
    if (!parse_fixed_fields(record, sample)) return std::nullopt;
    in.skip(fixed_size_);
    if (attr_.samples(PERF_SAMPLE_CALLCHAIN)) sample.callchain = in.take_array(in.read<uint64_t>(), 8);
    return in.ok() ? std::optional(in.remaining()) : std::nullopt;
  }

  // Offset of the id in a sample's body, and from the end of another record's.
  std::optional<size_t> id_offset() const;
  std::optional<size_t> trailer_id_offset() const;

  size_t trailer_size() const { return trailer_size_; }
  Timestamp trailer_time(const Cursor& body) const;

  CounterValue counter(const Sample& sample, size_t index) const {
    const size_t value = index * counter_words_;
    return {counter_id_ != absent ? sample.counters.word(value + counter_id_) : sample.id,
            sample.counters.word(value)};
  }

  // The inverse of parse(), and of reading a trailer.
  void write(const Sample& sample, ByteWriter& out) const;
  void write_trailer(const Sample& sample, ByteWriter& out) const;

 private:
  static constexpr uint8_t absent = 0xff;

  [[gnu::always_inline]] bool parse_fixed_fields(const Record& record, Sample& sample) const {
    const Cursor& in = record.body;
    if (in.remaining() < fixed_size_) return false;
    sample.mode = record.mode();
    if (ip_ != absent) sample.ip = in.peek_checked_before<Address>(ip_);
    if (tid_ != absent) {
      sample.pid = in.peek_checked_before<Pid>(tid_);
      sample.tid = in.peek_checked_before<Tid>(tid_ + sizeof(Pid));
    }
    if (time_ != absent) sample.time = in.peek_checked_before<Timestamp>(time_);
    if (cpu_ != absent) sample.cpu = in.peek_checked_before<int32_t>(cpu_);
    sample.period = period_ != absent ? in.peek_checked_before<uint64_t>(period_) : attr_.sample_period;
    return true;
  }
  // GCC would return an optional through memory, with stalls that cost as much as the parsing.
  static constexpr size_t too_short = SIZE_MAX;
  size_t parse_rare_fields(const Record& record, Sample& sample) const;
  size_t parse_after_fixed_fields(Cursor in, Sample& sample) const;

  Attr attr_;
  uint8_t ip_, tid_, time_, data_address_, id_, cpu_, period_;
  uint8_t fixed_size_ = 0;
  uint8_t trailer_size_ = 0;
  bool has_rare_fields_;
  // In words.
  uint8_t group_times_ = 0;
  uint8_t counter_words_ = 1;
  uint8_t counter_id_ = absent;
  uint8_t user_registers_ = 0;
  uint8_t interrupt_registers_ = 0;
};

}  // namespace perfmill
