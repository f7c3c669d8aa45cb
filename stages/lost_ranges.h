// The bytes of a stream that damage made unreadable.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace perfmill {

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// One line, however many ranges there are. `ranges` are in order.
std::string describe_lost_bytes(std::string_view stream_name, std::span<const ByteRange> ranges);
void add_lost_range(std::vector<ByteRange>& ranges, ByteRange range);

}  // namespace perfmill
