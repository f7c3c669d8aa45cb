#include "core/profile/hardware_text.h"

#include <linux/perf_event.h>

#include <array>
#include <span>

#include "core/base/text.h"

namespace perfmill {
namespace {

constexpr uint64_t mask_of(int shift, int width) noexcept { return ((uint64_t{1} << width) - 1) << shift; }
constexpr uint64_t bits_of(uint64_t word, int shift, int width) {
  return (word & mask_of(shift, width)) >> shift;
}

std::string join_set_bits(uint64_t bits, std::initializer_list<std::string_view> names,
                          std::string_view separator) {
  std::vector<std::string_view> set;
  for (const std::string_view name : names) {
    if ((bits & 1) != 0) set.push_back(name);
    bits >>= 1;
  }
  return fmt::to_string(fmt::join(set, separator));
}

std::string or_not_available(const std::string& text) { return text.empty() ? "N/A" : text; }

// Levels and TLBs both start with bits for "not available", "hit" and "miss".
std::string with_outcome(const std::string& place, uint64_t bits) {
  return or_not_available(place) + ((bits & 2) != 0 ? " hit" : ((bits & 4) != 0 ? " miss" : ""));
}

std::string level_text(uint64_t source) {
  static constexpr auto numbered =
      std::to_array<std::string_view>({"", "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L7",
                                       "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", ""});
  static constexpr auto hops = std::to_array<std::string_view>(
      {"", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", ""});
  const uint64_t level = bits_of(source, PERF_MEM_LVL_SHIFT, 14);
  if (const std::string_view name = numbered[bits_of(source, PERF_MEM_LVLNUM_SHIFT, 4)]; !name.empty())
    return with_outcome(fmt::format("{}{}{}", bits_of(source, PERF_MEM_REMOTE_SHIFT, 1) != 0 ? "Remote " : "",
                                    hops[bits_of(source, PERF_MEM_HOPS_SHIFT, 3)], name),
                        level);
  const std::string places =
      join_set_bits(level >> 3,
                    {"L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)",
                     "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached"},
                    " or ");
  return with_outcome(places, places.empty() ? 0 : level);
}

std::string snoop_text(uint64_t source) {
  const uint64_t bits = bits_of(source, PERF_MEM_SNOOP_SHIFT, 5) | bits_of(source, PERF_MEM_SNOOPX_SHIFT, 2)
                                                                       << 5;
  return or_not_available(join_set_bits(bits, {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"}, " or "));
}

std::string tlb_text(uint64_t source) {
  const uint64_t bits = bits_of(source, PERF_MEM_TLB_SHIFT, 7);
  return with_outcome(join_set_bits(bits >> 3, {"L1", "L2", "Walker", "Fault"}, " or "), bits);
}

std::string lock_text(uint64_t source) {
  const uint64_t bits = bits_of(source, PERF_MEM_LOCK_SHIFT, 2);
  return (bits & PERF_MEM_LOCK_NA) != 0 ? "N/A" : ((bits & PERF_MEM_LOCK_LOCKED) != 0 ? "Yes" : "No");
}

std::string block_text(uint64_t source) {
  const uint64_t bits = bits_of(source, PERF_MEM_BLK_SHIFT, 3);
  return ' ' + or_not_available(
                   (bits & PERF_MEM_BLK_NA) != 0 ? "" : join_set_bits(bits >> 1, {"Data", "Addr"}, " "));
}

}  // namespace

const DataSourcePart memory_level{
    mask_of(PERF_MEM_LVL_SHIFT, 14) | mask_of(PERF_MEM_LVLNUM_SHIFT, 5) | mask_of(PERF_MEM_HOPS_SHIFT, 3),
    level_text};
const DataSourcePart memory_snoop{mask_of(PERF_MEM_SNOOP_SHIFT, 5) | mask_of(PERF_MEM_SNOOPX_SHIFT, 2),
                                  snoop_text};
const DataSourcePart memory_tlb{mask_of(PERF_MEM_TLB_SHIFT, 7), tlb_text};
const DataSourcePart memory_lock{mask_of(PERF_MEM_LOCK_SHIFT, 2), lock_text};
const DataSourcePart memory_block{mask_of(PERF_MEM_BLK_SHIFT, 3), block_text};

std::string transaction_text(uint64_t transaction) {
  std::string text = join_set_bits(
      transaction, {"EL ", "TX ", "SYNC ", "ASYNC ", "RETRY ", "CON ", "CAP-WRITE ", "CAP-READ "}, "");
  if (transaction != 0 && (transaction & (PERF_TXN_SYNC | PERF_TXN_ASYNC)) == 0) text += "NEITHER ";
  if (const uint64_t code = transaction >> PERF_TXN_ABORT_SHIFT) append_format(text, ":{:x}", code);
  return text;
}

std::string page_size_text(uint64_t size) {
  if (size == 0) return "N/A";
  size_t unit = 0;
  for (; size >= 2048 && unit < 3; size /= 1024) ++unit;
  return fmt::format("{}{}", size, "BKMG"[unit]);
}

}  // namespace perfmill
