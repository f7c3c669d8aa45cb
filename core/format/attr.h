// perf_event_attr: how an event was set up.
#pragma once

#include <linux/perf_event.h>

#include <string>

#include "core/format/cursor.h"

namespace perfmill {

// Bit numbers in the attr's word of flags.
enum class AttrFlag : uint8_t {
  inherit = 1,
  exclude_user = 4,
  exclude_kernel = 5,
  exclude_hv = 6,
  exclude_idle = 7,
  freq = 10,
  sample_id_all = 18,
  exclude_host = 19,
  exclude_guest = 20,
  exclude_callchain_user = 22,
  write_backward = 27,
  defer_callchain = 38,
};

inline constexpr int precise_ip_bit = 15;  // and the next

// Newer than the oldest kernel headers that we build with.
inline constexpr uint64_t read_format_lost = 1 << 4;
inline constexpr uint16_t misc_lost_samples_bpf = 1 << 15;
inline constexpr uint64_t branch_sample_counters = 1 << 19;

struct Attr {
  uint32_t type = 0;
  uint32_t size = PERF_ATTR_SIZE_VER7;
  uint64_t config = 0;
  uint64_t sample_period = 0;  // or the frequency
  uint64_t sample_type = 0;
  uint64_t read_format = 0;
  uint64_t flags = 0;  // numbered as on a little-endian machine
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  uint64_t branch_sample_type = 0;
  uint64_t sample_regs_user = 0;
  uint32_t sample_stack_user = 0;
  uint64_t sample_regs_intr = 0;

  // Fields that an old writer lacked read as zero, and those of a newer one are ignored.
  static Attr parse(const Cursor& bytes);
  void write(ByteWriter& out) const;

  bool has(AttrFlag flag) const { return (flags >> raw(flag) & 1) != 0; }
  void set(AttrFlag flag) { flags |= uint64_t{1} << raw(flag); }
  bool samples(uint64_t field) const { return (sample_type & field) != 0; }
  bool has_user_stack() const { return samples(PERF_SAMPLE_STACK_USER) && samples(PERF_SAMPLE_REGS_USER); }
  bool has_lbr_call_stack() const {
    return samples(PERF_SAMPLE_BRANCH_STACK) && (branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0;
  }
  bool has_stacks() const {
    return samples(PERF_SAMPLE_CALLCHAIN) || has_user_stack() || has_lbr_call_stack();
  }
  bool has_branches() const {
    return samples(PERF_SAMPLE_BRANCH_STACK) && !has_lbr_call_stack() && !has_user_stack();
  }
  bool is_dummy() const { return type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_DUMMY; }
  bool is_clock() const { return type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK; }
  // The flags that leave a part of the machine uncounted.
  uint64_t exclude_bits() const;
  int precise_ip() const { return static_cast<int>(flags >> precise_ip_bit & 3); }

  // perf's name for the event, for recordings that store none.
  std::string generic_name() const;
  // The non-zero fields, as in `perf report --header`.
  std::string describe() const;
};

}  // namespace perfmill
