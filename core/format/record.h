// Record types and the header that every record starts with.
#pragma once

#include "core/format/cursor.h"

namespace perfmill {

enum class RecordType : uint32_t {
  none = 0,  // as where a file has been zeroed
  mmap = 1,
  lost = 2,
  comm = 3,
  exit = 4,
  fork = 7,
  sample = 9,
  mmap2 = 10,
  lost_samples = 13,
  namespaces = 16,
  ksymbol = 17,
  cgroup = 19,
  callchain_deferred = 22,
  // From here on, written by perf itself and not by the kernel.
  attr = 64,
  event_type = 65,
  tracing_data = 66,
  build_id = 67,
  finished_round = 68,
  id_index = 69,
  auxtrace_info = 70,
  auxtrace = 71,
  thread_map = 73,
  cpu_map = 74,
  stat_config = 75,
  stat = 76,
  stat_round = 77,
  event_update = 78,
  time_conv = 79,
  feature = 80,
  compressed = 81,
  compressed2 = 83,
};

// As `perf report --stats` spells it. Empty for a type that we do not know.
std::string_view record_name(RecordType type);

inline constexpr size_t record_header_size = 8;
inline constexpr size_t max_record_size = UINT16_MAX;
inline constexpr size_t max_build_id_size = 20;

// Bit 13 of `misc` has a meaning for each type that uses it.
inline constexpr uint16_t misc_mmap_data = 1 << 13;
inline constexpr uint16_t misc_comm_exec = 1 << 13;
inline constexpr uint16_t misc_fork_synthesized = 1 << 13;
inline constexpr uint16_t misc_mmap_build_id = 1 << 14;
inline constexpr uint16_t misc_build_id_size = 1 << 15;

struct Record {
  RecordType type{};
  uint16_t misc = 0;
  uint16_t size = 0;
  Cursor body;  // empty if the size is impossible

  // The record `offset` bytes into `stream`.
  static Record at(const Cursor& stream, size_t offset) {
    if (offset > stream.remaining() || stream.remaining() - offset < record_header_size) [[unlikely]]
      return {.type = stream.peek<RecordType>(offset), .body = Cursor({}, stream.order())};
    Record record{stream.peek_checked_before<RecordType>(offset),
                  stream.peek_checked_before<uint16_t>(offset + 4),
                  stream.peek_checked_before<uint16_t>(offset + 6), Cursor({}, stream.order())};
    if (record.size >= record_header_size && offset + record.size <= stream.remaining()) [[likely]]
      record.body =
          Cursor({stream.rest().data() + offset + record_header_size, record.size - record_header_size},
                 stream.order());
    return record;
  }

  bool is_whole() const { return body.remaining() + record_header_size == size; }
  bool from_kernel() const { return type < RecordType::attr; }
  bool is_compressed() const { return type == RecordType::compressed || type == RecordType::compressed2; }

  CpuMode mode() const {
    const int bits = misc & 7;
    return bits > raw(CpuMode::guest_user) ? CpuMode::unknown : static_cast<CpuMode>(bits);
  }

  // Two types are followed by bytes that their size does not count.
  uint64_t payload_size() const {
    if (type == RecordType::auxtrace) return body.peek<uint64_t>(0);
    return type == RecordType::tracing_data ? body.peek<uint32_t>(0) : 0;
  }
};

}  // namespace perfmill
