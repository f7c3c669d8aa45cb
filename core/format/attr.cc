#include "core/format/attr.h"

#include <array>
#include <span>

#include "core/base/text.h"

namespace perfmill {
namespace {

using Names = std::span<const std::string_view>;

// Moves each field of the flags word with `move(word, offset, width)`.
template <class Move>
uint64_t rearrange_flags(const Move& move) {
  uint64_t flags = 0;
  for (int bit = 0; bit < 64;) {
    const int width = bit == precise_ip_bit ? 2 : 1;
    flags |= move(bit, width);
    bit += width;
  }
  return flags;
}

std::string name_or_number(Names names, uint64_t index) {
  return index < names.size() ? std::string(names[index]) : fmt::format("{:#x}", index);
}

std::string cache_event_name(uint64_t config) {
  static constexpr auto caches =
      std::to_array<std::string_view>({"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"});
  static constexpr auto accesses = std::to_array<std::string_view>({"loads", "stores", "prefetches"});
  static constexpr auto misses =
      std::to_array<std::string_view>({"load-misses", "store-misses", "prefetch-misses"});
  const bool is_miss = (config >> 16 & 0xff) == PERF_COUNT_HW_CACHE_RESULT_MISS;
  return name_or_number(caches, config & 0xff) + '-' +
         name_or_number(is_miss ? misses : accesses, config >> 8 & 0xff);
}

std::string unmodified_name(const Attr& attr) {
  static constexpr auto hardware = std::to_array<std::string_view>(
      {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
       "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"});
  static constexpr auto software = std::to_array<std::string_view>(
      {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults",
       "major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches"});
  switch (attr.type) {
    case PERF_TYPE_HARDWARE: return name_or_number(hardware, attr.config & PERF_HW_EVENT_MASK);
    case PERF_TYPE_SOFTWARE: return name_or_number(software, attr.config);
    case PERF_TYPE_HW_CACHE: return cache_event_name(attr.config);
    case PERF_TYPE_TRACEPOINT: return fmt::format("tracepoint:{}", attr.config);
    case PERF_TYPE_RAW: return fmt::format("raw {:#x}", attr.config);
    default: return fmt::format("type {} config {:#x}", attr.type, attr.config);
  }
}

std::string bit_names(Names names, uint64_t bits) {
  std::vector<std::string> set;
  for (uint64_t bit = 0; bit < 64; ++bit)
    if ((bits >> bit & 1) != 0)
      set.push_back(bit < names.size() ? std::string(names[bit]) : fmt::format("BIT{}", bit));
  return fmt::to_string(fmt::join(set, "|"));
}

}  // namespace

Attr Attr::parse(const Cursor& bytes) {
  Attr attr;
  attr.type = bytes.peek<uint32_t>(0);
  attr.size = bytes.peek<uint32_t>(4) != 0 ? bytes.peek<uint32_t>(4) : PERF_ATTR_SIZE_VER0;
  const Cursor in(bytes.rest().substr(0, attr.size), bytes.order());
  attr.config = in.word(1);
  attr.sample_period = in.word(2);
  attr.sample_type = in.word(3);
  attr.read_format = in.word(4);
  attr.flags =
      rearrange_flags([&](int bit, int width) { return in.bit_field(in.word(5), bit, width) << bit; });
  attr.config1 = in.word(7);
  attr.config2 = in.word(8);
  attr.branch_sample_type = in.word(9);
  attr.sample_regs_user = in.word(10);
  attr.sample_stack_user = in.peek<uint32_t>(88);
  attr.sample_regs_intr = in.word(12);
  return attr;
}

void Attr::write(ByteWriter& out) const {
  const size_t start = out.bytes.size();
  const uint64_t flag_word = rearrange_flags(
      [&](int bit, int width) { return out.bit_field(flags >> bit & ((1U << width) - 1), bit, width); });
  out.put(type, size, config, sample_period, sample_type, read_format, flag_word, uint64_t{0}, config1,
          config2, branch_sample_type, sample_regs_user, sample_stack_user, uint32_t{0}, sample_regs_intr);
  out.bytes.resize(start + size);
}

uint64_t Attr::exclude_bits() const {
  Attr mask;
  for (const AttrFlag flag : {AttrFlag::exclude_user, AttrFlag::exclude_kernel, AttrFlag::exclude_hv,
                              AttrFlag::exclude_idle, AttrFlag::exclude_host})
    mask.set(flag);
  return flags & mask.flags;
}

std::string Attr::generic_name() const {
  std::string modifiers;
  if (has(AttrFlag::exclude_kernel) || has(AttrFlag::exclude_user) || has(AttrFlag::exclude_hv)) {
    if (!has(AttrFlag::exclude_kernel)) modifiers += 'k';
    if (!has(AttrFlag::exclude_user)) modifiers += 'u';
    if (!has(AttrFlag::exclude_hv)) modifiers += 'h';
  }
  modifiers.append(static_cast<size_t>(precise_ip()), 'p');
  return unmodified_name(*this) + (modifiers.empty() ? "" : ":") + modifiers;
}

std::string Attr::describe() const {
  static constexpr auto sample_fields = std::to_array<std::string_view>({"IP",
                                                                         "TID",
                                                                         "TIME",
                                                                         "ADDR",
                                                                         "READ",
                                                                         "CALLCHAIN",
                                                                         "ID",
                                                                         "CPU",
                                                                         "PERIOD",
                                                                         "STREAM_ID",
                                                                         "RAW",
                                                                         "BRANCH_STACK",
                                                                         "REGS_USER",
                                                                         "STACK_USER",
                                                                         "WEIGHT",
                                                                         "DATA_SRC",
                                                                         "IDENTIFIER",
                                                                         "TRANSACTION",
                                                                         "REGS_INTR",
                                                                         "PHYS_ADDR",
                                                                         "AUX",
                                                                         "CGROUP",
                                                                         "DATA_PAGE_SIZE",
                                                                         "CODE_PAGE_SIZE",
                                                                         "WEIGHT_STRUCT"});
  static constexpr auto read_fields =
      std::to_array<std::string_view>({"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST"});
  static constexpr auto branch_kinds = std::to_array<std::string_view>(
      {"USER",     "KERNEL",    "HV",        "ANY",      "ANY_CALL",   "ANY_RETURN", "IND_CALL",
       "ABORT_TX", "IN_TX",     "NO_TX",     "COND",     "CALL_STACK", "IND_JUMP",   "CALL",
       "NO_FLAGS", "NO_CYCLES", "TYPE_SAVE", "HW_INDEX", "PRIV_SAVE",  "COUNTERS"});
  static constexpr auto flag_names = std::to_array<std::string_view>({"disabled",
                                                                      "inherit",
                                                                      "pinned",
                                                                      "exclusive",
                                                                      "exclude_user",
                                                                      "exclude_kernel",
                                                                      "exclude_hv",
                                                                      "exclude_idle",
                                                                      "mmap",
                                                                      "comm",
                                                                      "freq",
                                                                      "inherit_stat",
                                                                      "enable_on_exec",
                                                                      "task",
                                                                      "watermark",
                                                                      "precise_ip",
                                                                      "",
                                                                      "mmap_data",
                                                                      "sample_id_all",
                                                                      "exclude_host",
                                                                      "exclude_guest",
                                                                      "exclude_callchain_kernel",
                                                                      "exclude_callchain_user",
                                                                      "mmap2",
                                                                      "comm_exec",
                                                                      "use_clockid",
                                                                      "context_switch",
                                                                      "write_backward",
                                                                      "namespaces",
                                                                      "ksymbol",
                                                                      "bpf_event",
                                                                      "aux_output",
                                                                      "cgroup",
                                                                      "text_poke",
                                                                      "build_id",
                                                                      "inherit_thread",
                                                                      "remove_on_exec",
                                                                      "sigtrap",
                                                                      "defer_callchain",
                                                                      "defer_output"});
  std::string text;
  const auto add = [&](std::string_view name, uint64_t value, const std::string& shown) {
    if (value != 0) append_format(text, ", {} = {}", name, shown);
  };
  const auto add_number = [&](std::string_view name, uint64_t value) {
    add(name, value, fmt::to_string(value));
  };
  const auto add_hex = [&](std::string_view name, uint64_t value) {
    add(name, value, fmt::format("{:#x}", value));
  };
  add_number("type", type);
  add_number("size", size);
  add_hex("config", config);
  add_number("{ sample_period, sample_freq }", sample_period);
  add("sample_type", sample_type, bit_names(sample_fields, sample_type));
  add("read_format", read_format, bit_names(read_fields, read_format));
  for (size_t bit = 0; bit < flag_names.size(); ++bit)
    if (!flag_names[bit].empty()) add_number(flag_names[bit], flags >> bit & (bit == precise_ip_bit ? 3 : 1));
  add_hex("{ bp_addr, config1 }", config1);
  add_hex("{ bp_len, config2 }", config2);
  add("branch_sample_type", branch_sample_type, bit_names(branch_kinds, branch_sample_type));
  add_hex("sample_regs_user", sample_regs_user);
  add_number("sample_stack_user", sample_stack_user);
  add_hex("sample_regs_intr", sample_regs_intr);
  return text;
}

}  // namespace perfmill
