// One line of `perf stat -x` or `perf stat -j`.
#pragma once

#include <optional>
#include <string>

#include "core/stat/shadow_stats.h"

namespace perfmill {

struct StatLine {
  enum class State : uint8_t { counted, not_counted, not_supported };

  std::optional<uint64_t> interval_end;  // nanoseconds
  bool is_summary = false;
  Aggregation aggregation = Aggregation::global;
  Aggregate aggregate;   // without its comm
  std::string place_id;  // which also tells apart the caches or clusters of a die
  std::string comm;
  uint64_t members = 1;

  State state = State::counted;
  long double value = 0;  // holds any 64-bit count exactly
  std::string unit;
  std::string event;
  std::string cgroup;
  uint64_t running = 0;
  double percent_running = 100;
  std::optional<double> cpus_utilized;

  // perf itself measures these, for the whole run.
  bool is_tool_event() const;
  long double enabled() const { return running * 100.0L / std::max(percent_running, 0.005); }
  // Of a clock.
  long double nanoseconds() const { return value * (unit == "msec" ? 1e6L : 1); }
};

bool is_json_stat_line(std::string_view text);
// Both give nothing for a line that is not perf's, and refuse one that is but cannot be read surely.
std::optional<StatLine> parse_json_stat_line(std::string_view text);
std::optional<StatLine> parse_separated_stat_line(std::string_view line, std::string_view separator);

// What stands on both sides of a running time that a percentage follows, if the line has that.
std::optional<std::string_view> separator_in(std::string_view line);

// The fields of a line, without padding or quotes.
std::vector<std::string_view> split_fields(std::string_view line, std::string_view separator);

}  // namespace perfmill
