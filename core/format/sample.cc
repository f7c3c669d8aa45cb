#include "core/format/sample.h"

#include "core/base/error.h"

namespace perfmill {
namespace {

constexpr uint64_t known_sample_fields = (uint64_t{PERF_SAMPLE_WEIGHT_STRUCT} << 1) - 1;
constexpr uint64_t common_fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                   PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                   PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
constexpr uint64_t trailer_fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr uint64_t read_times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
constexpr uint64_t read_extras = PERF_FORMAT_ID | read_format_lost;
constexpr size_t word_size = sizeof(uint64_t);

uint8_t count_of(uint64_t fields) { return static_cast<uint8_t>(std::popcount(fields)); }
size_t size_of_fields(uint64_t fields) { return word_size * count_of(fields); }

}  // namespace

SampleLayout::SampleLayout(const Attr& attr)
    : attr_(attr), has_rare_fields_((attr.sample_type & ~common_fields) != 0) {
  if (const uint64_t unknown = attr.sample_type & ~known_sample_fields)
    fail("samples have a field that this version does not know (sample_type bit {})",
         std::countr_zero(unknown));
  if (const uint64_t unknown = attr.read_format & ~(read_times | read_extras | PERF_FORMAT_GROUP);
      unknown != 0 && attr.samples(PERF_SAMPLE_READ))
    fail("samples have a field that this version does not know (read_format bit {})",
         std::countr_zero(unknown));

  const auto place = [&](uint64_t field) -> uint8_t {
    if (!attr.samples(field)) return absent;
    fixed_size_ += word_size;
    return fixed_size_ - word_size;
  };
  const uint8_t identifier = place(PERF_SAMPLE_IDENTIFIER);
  ip_ = place(PERF_SAMPLE_IP);
  tid_ = place(PERF_SAMPLE_TID);
  time_ = place(PERF_SAMPLE_TIME);
  data_address_ = place(PERF_SAMPLE_ADDR);
  id_ = std::min(identifier, place(PERF_SAMPLE_ID));
  place(PERF_SAMPLE_STREAM_ID);
  cpu_ = place(PERF_SAMPLE_CPU);
  period_ = place(PERF_SAMPLE_PERIOD);
  if (attr.has(AttrFlag::sample_id_all))
    trailer_size_ = static_cast<uint8_t>(size_of_fields(attr.sample_type & trailer_fields));

  // A group has its times once, before its counters. A lone counter has them before its id.
  const uint8_t times = count_of(attr.read_format & read_times);
  if ((attr.read_format & PERF_FORMAT_GROUP) != 0) group_times_ = times;
  counter_words_ += times - group_times_;
  if ((attr.read_format & PERF_FORMAT_ID) != 0) counter_id_ = counter_words_;
  counter_words_ += count_of(attr.read_format & read_extras);
  user_registers_ = count_of(attr.sample_regs_user);
  interrupt_registers_ = count_of(attr.sample_regs_intr);
}

[[gnu::flatten]] size_t SampleLayout::parse_rare_fields(const Record& record, Sample& sample) const {
  if (!parse_fixed_fields(record, sample)) return too_short;
  return with_constant_order(record.body.order(), [&](auto order) {
    return parse_after_fixed_fields(Cursor(record.body.rest(), order), sample);
  });
}

inline size_t SampleLayout::parse_after_fixed_fields(Cursor in, Sample& sample) const {
  const auto read_if = [&](uint64_t field, uint64_t& value) {
    if (attr_.samples(field)) value = in.read<uint64_t>();
  };
  const auto take_registers = [&](uint64_t count, uint64_t& abi) {
    abi = in.read<uint64_t>();
    return in.take_array(abi != 0 ? count : 0, word_size);
  };
  if (data_address_ != absent) sample.data_address = in.peek<Address>(data_address_);
  if (id_ != absent) sample.id = in.peek<uint64_t>(id_);
  in.skip(fixed_size_);
  if (attr_.samples(PERF_SAMPLE_READ)) {
    sample.counter_count = (attr_.read_format & PERF_FORMAT_GROUP) != 0 ? in.read<uint64_t>() : 1;
    in.take_array(group_times_, word_size);
    sample.counters = in.take_array(sample.counter_count, word_size * counter_words_);
  }
  if (attr_.samples(PERF_SAMPLE_CALLCHAIN)) sample.callchain = in.take_array(in.read<uint64_t>(), word_size);
  if (attr_.samples(PERF_SAMPLE_RAW)) sample.raw = in.take(in.read<uint32_t>());
  if (attr_.samples(PERF_SAMPLE_BRANCH_STACK)) {
    const auto count = in.read<uint64_t>();
    if ((attr_.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) in.skip(word_size);
    sample.branches = in.take_array(count, 3 * word_size);
    if ((attr_.branch_sample_type & branch_sample_counters) != 0) in.take_array(count, word_size);
  }
  if (attr_.samples(PERF_SAMPLE_REGS_USER))
    sample.user_registers = take_registers(user_registers_, sample.user_abi);
  if (attr_.samples(PERF_SAMPLE_STACK_USER)) {
    const Bytes dump = in.take(in.read<uint64_t>());
    sample.user_stack = Cursor(dump.substr(0, dump.empty() ? 0 : in.read<uint64_t>()), in.order());
  }
  read_if(PERF_SAMPLE_WEIGHT, sample.weight);
  if (attr_.samples(PERF_SAMPLE_WEIGHT_STRUCT)) {
    const auto weights = in.read<uint64_t>();
    sample.weight = weights & UINT32_MAX;
    sample.instruction_latency = static_cast<uint16_t>(weights >> 32);
    sample.pipeline_cycles = static_cast<uint16_t>(weights >> 48);
  }
  read_if(PERF_SAMPLE_DATA_SRC, sample.data_source);
  read_if(PERF_SAMPLE_TRANSACTION, sample.transaction);
  if (uint64_t abi = 0; attr_.samples(PERF_SAMPLE_REGS_INTR)) take_registers(interrupt_registers_, abi);
  read_if(PERF_SAMPLE_PHYS_ADDR, sample.physical_address);
  read_if(PERF_SAMPLE_CGROUP, sample.cgroup);
  read_if(PERF_SAMPLE_DATA_PAGE_SIZE, sample.data_page_size);
  read_if(PERF_SAMPLE_CODE_PAGE_SIZE, sample.code_page_size);
  if (attr_.samples(PERF_SAMPLE_AUX)) in.skip(in.read<uint64_t>());
  return in.ok() ? in.remaining() : too_short;
}

std::optional<size_t> SampleLayout::id_offset() const {
  return id_ != absent ? std::optional<size_t>(id_) : std::nullopt;
}

std::optional<size_t> SampleLayout::trailer_id_offset() const {
  if (trailer_size_ == 0 || id_ == absent) return std::nullopt;
  if (attr_.samples(PERF_SAMPLE_IDENTIFIER)) return word_size;
  return word_size + size_of_fields(attr_.sample_type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
}

Timestamp SampleLayout::trailer_time(const Cursor& body) const {
  if (trailer_size_ == 0 || time_ == absent || body.remaining() < trailer_size_) return {};
  return body.peek<Timestamp>(body.remaining() - trailer_size_ + (tid_ != absent ? word_size : 0));
}

void SampleLayout::write(const Sample& sample, ByteWriter& out) const {
  const auto put_if = [&](uint64_t field, auto... values) {
    if (attr_.samples(field)) out.put(values...);
  };
  const auto put_words = [&](const Cursor& words) {
    for (size_t index = 0; index < words.word_count(); ++index) out.put(words.word(index));
  };
  put_if(PERF_SAMPLE_IDENTIFIER, sample.id);
  put_if(PERF_SAMPLE_IP, sample.ip);
  put_if(PERF_SAMPLE_TID, sample.pid, sample.tid);
  put_if(PERF_SAMPLE_TIME, sample.time);
  put_if(PERF_SAMPLE_ADDR, sample.data_address);
  put_if(PERF_SAMPLE_ID, sample.id);
  put_if(PERF_SAMPLE_STREAM_ID, sample.id);
  put_if(PERF_SAMPLE_CPU, sample.cpu, uint32_t{0});
  put_if(PERF_SAMPLE_PERIOD, sample.period);
  if (attr_.samples(PERF_SAMPLE_READ)) {
    if ((attr_.read_format & PERF_FORMAT_GROUP) != 0)
      out.put(uint64_t{sample.counters.word_count() / counter_words_})
          .bytes.append(word_size * group_times_, '\0');
    put_words(sample.counters);
  }
  if (attr_.samples(PERF_SAMPLE_CALLCHAIN)) {
    out.put(uint64_t{sample.callchain.word_count()});
    put_words(sample.callchain);
  }
  if (attr_.samples(PERF_SAMPLE_RAW)) out.put(static_cast<uint32_t>(sample.raw.size())).put_bytes(sample.raw);
  if (attr_.samples(PERF_SAMPLE_BRANCH_STACK)) {
    out.put(uint64_t{sample.branch_count()});
    if ((attr_.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) out.put(uint64_t{0});
    for (size_t index = 0; index < sample.branch_count(); ++index) {
      const Branch branch = sample.branch(index);
      out.put(branch.from, branch.to,
              out.bit_field(branch.mispredicted, 0, 1) | out.bit_field(branch.predicted, 1, 1) |
                  out.bit_field(branch.in_transaction, 2, 1) | out.bit_field(branch.aborted, 3, 1) |
                  out.bit_field(branch.cycles, 4, 16));
    }
    if ((attr_.branch_sample_type & branch_sample_counters) != 0)
      out.bytes.append(word_size * sample.branch_count(), '\0');
  }
  if (attr_.samples(PERF_SAMPLE_REGS_USER)) {
    out.put(sample.user_abi);
    put_words(sample.user_registers);
  }
  if (attr_.samples(PERF_SAMPLE_STACK_USER)) {
    const uint64_t used = sample.user_stack.remaining();
    const uint64_t size = used == 0 ? 0 : std::max<uint64_t>(used, attr_.sample_stack_user);
    out.put(size).put_bytes(sample.user_stack.rest()).bytes.append(size - used, '\0');
    if (size != 0) out.put(used);
  }
  put_if(PERF_SAMPLE_WEIGHT, sample.weight);
  put_if(PERF_SAMPLE_WEIGHT_STRUCT,
         sample.weight | uint64_t{sample.instruction_latency} << 32 | uint64_t{sample.pipeline_cycles} << 48);
  put_if(PERF_SAMPLE_DATA_SRC, sample.data_source);
  put_if(PERF_SAMPLE_TRANSACTION, sample.transaction);
  put_if(PERF_SAMPLE_REGS_INTR, uint64_t{0});
  put_if(PERF_SAMPLE_PHYS_ADDR, sample.physical_address);
  put_if(PERF_SAMPLE_CGROUP, sample.cgroup);
  put_if(PERF_SAMPLE_DATA_PAGE_SIZE, sample.data_page_size);
  put_if(PERF_SAMPLE_CODE_PAGE_SIZE, sample.code_page_size);
  put_if(PERF_SAMPLE_AUX, uint64_t{0});
}

void SampleLayout::write_trailer(const Sample& sample, ByteWriter& out) const {
  if (trailer_size_ == 0) return;
  if (tid_ != absent) out.put(sample.pid, sample.tid);
  if (time_ != absent) out.put(sample.time);
  if (attr_.samples(PERF_SAMPLE_ID)) out.put(sample.id);
  if (attr_.samples(PERF_SAMPLE_STREAM_ID)) out.put(sample.id);
  if (cpu_ != absent) out.put(sample.cpu, uint32_t{0});
  if (attr_.samples(PERF_SAMPLE_IDENTIFIER)) out.put(sample.id);
}

}  // namespace perfmill
