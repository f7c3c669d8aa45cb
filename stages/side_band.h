// Side-band records as decode leaves them for track: parsed, with their text interned.
#pragma once

#include <memory>
#include <memory_resource>
#include <variant>
#include <vector>

#include "core/format/side_band.h"

namespace perfmill {

struct Chunk;

enum class MappedFileId : uint32_t {};

// What an MMAP record says about the file, as opposed to where it was put.
struct MappedFileKey {
  uint64_t inode = 0;
  uint32_t generation = 0;
  uint32_t device = 0;
  StringId path = StringId::none;
  StringId build_id = StringId::none;
  Pid jit_process{};  // for executable anonymous memory
  uint32_t is_anonymous : 1 = 0;
  uint32_t is_jit : 1 = 0;
  uint32_t is_low : 30 = 0;  // under 4 GB, which marks the vdso of a 32-bit process

  bool operator==(const MappedFileKey&) const = default;
};

namespace side_band {

struct Mapping {
  Pid pid;
  Tid tid;
  Address start;
  uint64_t length;
  FileOffset offset;
  MappedFileId file;
  CpuMode mode;
  uint8_t protection;
};
struct Rename {
  Pid pid;
  Tid tid;
  StringId comm;
  bool is_exec;
};
struct KernelSymbol {
  Address start;
  uint32_t length;
  StringId name;
  bool is_removal;
};
struct CgroupNamespace {
  Pid pid;
  Tid tid;
  StringId name;
};
struct CgroupPath {
  uint64_t id;
  StringId path;
};
// Stands in for a sample whose user frames are deferred.
struct WantedChain {
  Tid tid;
  uint64_t cookie;
  Chunk* chunk;
  StreamPosition sample;
};
// Stands in for one or more of a chunk's readings of a counter, of which the first needs the value before it.
struct CounterReadings {
  Tid tid;
  uint32_t first_delta;
  uint64_t id;
  uint64_t last_value;
  Chunk* chunk;
};
struct DeferredFrames {
  static constexpr size_t none = SIZE_MAX;

  Tid tid;
  uint64_t cookie;
  Bytes frames;
  size_t near_to = none;  // the ordinal of the chunk that has it among its near chains
};
// One of the rare records that perf itself writes.
struct ToolRecord {
  RecordType type;
  uint16_t misc;
  Bytes body;
};

}  // namespace side_band

struct SideBand {
  Moment moment;
  std::variant<side_band::Mapping, side_band::Rename, ForkRecord, side_band::KernelSymbol,
               side_band::CgroupNamespace, side_band::CgroupPath, side_band::WantedChain,
               side_band::CounterReadings, side_band::DeferredFrames, side_band::ToolRecord>
      change;
};

// They are sorted, merged and dropped by the million, partly in the one ordered stage.
static_assert(std::is_trivially_copyable_v<SideBand>);

// Records, and the bytes that a few of them refer to.
struct SideBandList {
  std::vector<SideBand> records;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> bodies;

  Bytes keep(Bytes body) {
    if (!bodies) bodies = std::make_unique<std::pmr::monotonic_buffer_resource>();
    char* copy = static_cast<char*>(bodies->allocate(body.size() + 1, 1));
    return {copy, body.copy(copy, body.size())};
  }
};

}  // namespace perfmill
