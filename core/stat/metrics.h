// Shadow stats: the figures that perf stat derives from its counts.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/profile/profile.h"

namespace perfmill {

struct Metric {
  enum class Form : uint8_t { three_decimals, two_decimals, percent, whole };

  double value = 0;
  std::string_view label;
  Form form = Form::three_decimals;
  std::optional<uint32_t> partner;  // the other event that it rests on

  int decimals() const { return form == Form::three_decimals ? 3 : (form == Form::whole ? 0 : 2); }
};

class MetricRules {
 public:
  // Pairs each shown event with the others that its metrics need: of its cgroup, with its exclude bits.
  MetricRules(std::span<const EventInfo> events, std::span<const uint32_t> shown);

  // `count_of(run, event)` gives an unscaled count of one CPU or aggregate, or nothing if it was not counted.
  // `elapsed` has each run's nanoseconds, or 0. A metric rests on the runs that have all that it needs.
  using CountOf = absl::FunctionRef<std::optional<double>(size_t, uint32_t)>;
  std::vector<Metric> of(uint32_t event, CountOf count_of, std::span<const double> elapsed) const;

  struct Rule;

 private:
  struct Bound {
    const Rule* rule;
    double scale;                                   // of the event's own count
    std::array<std::vector<uint32_t>, 2> operands;  // the events that could be each, the best first
  };

  std::vector<std::vector<Bound>> bound_;
};

}  // namespace perfmill
