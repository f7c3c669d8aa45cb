// The blocks and messages of a .pmill file, for its writer and its reader.
#pragma once

#include "core/profile/stored_profile.h"

namespace perfmill {

inline constexpr std::string_view stored_magic = "PERFMILL";

enum class BlockKind : uint32_t { description, strings, dsos, frames, contexts, rows, counts };

// Most blocks are tables: one protobuf field of packed integers for each column.
using Columns = std::vector<std::vector<uint64_t>>;

namespace dso_column {
enum : uint8_t { kind, name, path, build_id, problem, count };
}
namespace frame_column {
enum : uint8_t {
  dso,
  symbol,
  overload,
  offset_step,
  address_beyond_offset,
  flags,
  symbol_offset,
  symbol_size,
  file,
  line,
  count
};
inline constexpr uint64_t mode_mask = 7;
inline constexpr uint64_t is_inlined = 8;
inline constexpr uint64_t has_address = 16;
inline constexpr uint64_t is_stand_in = 32;
}  // namespace frame_column
namespace context_column {
enum : uint8_t { event, first_time, first_position, fields };
}
namespace row_column {
enum : uint8_t {
  shared_frames,
  new_frames,
  first_new_frame,
  other_new_frames,
  context,
  samples,
  period_per_sample,
  period_rest,
  count
};
}
namespace count_column {
enum : uint8_t {
  input,
  interval,
  event,
  socket,
  die,
  core,
  node,
  cpu,
  tid,
  comm,
  value,
  enabled,
  running,
  members,
  count
};
}

struct StoredDescription {
  Plan plan;
  bool is_demangled = true;
  std::vector<EventInfo> events;
  std::vector<InputInfo> inputs;  // without their counts
};

std::string encode_description(const StoredDescription& description);
StoredDescription decode_description(Bytes message);
std::string encode_strings(std::span<const std::string_view> strings);
std::vector<std::string_view> decode_strings(Bytes message);
std::string encode_columns(const Columns& columns);
Columns decode_columns(Bytes message, size_t count);

struct StoredBlock {
  BlockKind kind{};
  uint32_t first_item = 0;  // of its kind, so that blocks load in any order
  uint32_t item_count = 0;
  uint32_t unpacked_size = 0;
  Bytes framed;  // all that the checksum covers
  uint64_t checksum = 0;

  std::string unpack() const;
};

std::string stored_file_header(size_t block_count);
void append_stored_block(std::string& out, BlockKind kind, size_t first_item, size_t item_count,
                         Bytes message);
std::vector<StoredBlock> list_stored_blocks(Bytes file);

[[noreturn]] void fail_as_damaged(std::string_view what);

}  // namespace perfmill
