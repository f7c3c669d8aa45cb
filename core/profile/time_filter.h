#pragma once

#include <string>
#include <vector>

#include "core/base/ids.h"

namespace perfmill {

struct TimeRange {
  Timestamp first{};
  Timestamp last = end_of_time;
};

// perf's --time: "START,STOP" in seconds, several separated by spaces; or slices of the recording,
// "10%/2" and "0%-10%", separated by commas.
class TimeFilter {
 public:
  TimeFilter() = default;
  explicit TimeFilter(std::string_view text);

  bool is_set() const { return !absolute_.empty() || !shares_.empty(); }
  const std::string& text() const { return text_; }
  // In order, and none overlaps another. `recording` is the span of the samples, as far as the header gives
  // it.
  std::vector<TimeRange> ranges(TimeRange recording) const;
  // How many of its nanoseconds pass.
  uint64_t duration_of(TimeRange recording) const;

 private:
  std::string text_;
  std::vector<TimeRange> absolute_;
  std::vector<std::pair<double, double>> shares_;
};

}  // namespace perfmill
