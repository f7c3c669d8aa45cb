#include "stages/lost_ranges.h"

#include "core/base/text.h"

namespace perfmill {

void add_lost_range(std::vector<ByteRange>& ranges, ByteRange range) {
  if (ranges.empty() || ranges.back().end < range.begin) ranges.push_back(range);
  ranges.back().end = std::max(ranges.back().end, range.end);
}

std::string describe_lost_bytes(std::string_view stream_name, std::span<const ByteRange> ranges) {
  constexpr size_t most_listed = 5;
  uint64_t total = 0;
  std::vector<std::string> listed;
  for (const auto [begin, end] : ranges) {
    total += end - begin;
    if (listed.size() < most_listed) listed.push_back(fmt::format("{}-{}", begin, end - 1));
  }
  if (ranges.size() > most_listed)
    listed.push_back(fmt::format("and {} more ranges", ranges.size() - most_listed));
  return fmt::format("{} bytes{}{} could not be read: {}", total, stream_name.empty() ? "" : " of ",
                     stream_name, fmt::join(listed, ", "));
}

}  // namespace perfmill
