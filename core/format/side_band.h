// The records that describe tasks and mappings. Their text is a view of the record.
#pragma once

#include <string>

#include "core/format/record.h"

namespace perfmill {

// Each parse() takes a cursor over the body without its trailer, and leaves the check to ok().

struct MmapRecord {
  CpuMode mode = CpuMode::user;
  Pid pid{};
  Tid tid{};
  Address start{};
  uint64_t length = 0;
  FileOffset offset{};
  std::string_view path;
  uint32_t major = 0;
  uint32_t minor = 0;
  uint64_t inode = 0;
  uint32_t generation = 0;  // tells apart the files that have had that inode; 0 if unknown
  Bytes build_id;
  uint32_t protection = 5;  // PROT_READ | PROT_EXEC
  uint32_t flags = 2;       // MAP_PRIVATE

  static MmapRecord parse(const Record& record, Cursor& in);
};

struct CommRecord {
  Pid pid{};
  Tid tid{};
  std::string_view name;
  bool is_exec = false;

  static CommRecord parse(const Record& record, Cursor& in);
};

// FORK and EXIT.
struct ForkRecord {
  Pid pid{};
  Tid tid{};
  Pid parent_pid{};
  Tid parent_tid{};
  bool is_synthesized = false;  // describes a task that was already running
  Timestamp time{};             // as read; a writer is given its own

  static ForkRecord parse(const Record& record, Cursor& in);
};

struct KsymbolRecord {
  Address start{};
  uint32_t length = 0;
  std::string_view name;
  bool is_removal = false;

  static KsymbolRecord parse(Cursor& in);
};

struct NamespacesRecord {
  Pid pid{};
  Tid tid{};
  uint64_t cgroup_device = 0;
  uint64_t cgroup_inode = 0;

  static NamespacesRecord parse(Cursor& in);
};

// In the build-id feature, or in a stream of its own.
struct BuildIdRecord {
  CpuMode mode = CpuMode::user;
  Pid machine{-1};
  std::string build_id;
  std::string path;

  static BuildIdRecord parse(const Record& record, Cursor& in);
};

// How many ring buffers the events of an ID_INDEX record write to.
uint64_t ring_buffers_in_id_index(Cursor& in);

}  // namespace perfmill
