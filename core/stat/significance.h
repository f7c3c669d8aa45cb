// Whether a difference between two sets of runs is more than noise.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace perfmill {

struct SampledValue {
  double value = 0;
  uint64_t samples = 0;
};

// As a part of the time before. A smaller one is often a quiet host's doing.
inline constexpr double least_speed_up = 0.2;

// Indices of runs.
using Runs = std::vector<size_t>;

struct Difference {
  double old_mean = 0;
  double new_mean = 0;
  double tolerated = 0;
  double margin = 0;  // the larger of what sampling noise and run-to-run noise could explain
  Runs old_runs;      // that count
  bool lacks_slowest_run = false;

  double growth() const { return new_mean - old_mean; }
  double allowance() const { return std::max(tolerated, margin); }
  double excess() const { return growth() - allowance(); }
  std::optional<double> percent_of_old(double amount) const {
    return old_mean > 0 ? std::optional(100 * amount / old_mean) : std::nullopt;
  }
};

// One-sided. The old runs come first.
class GrowthTest {
 public:
  struct Settings {
    double significance = 0;
    double tolerance = 0;  // as a part of the old mean
    size_t least_degrees_of_freedom = 0;
  };

  // `old_nights` has the old runs of each night, oldest first.
  GrowthTest(const Settings& settings, size_t runs, std::span<const Runs> old_nights);

  // If all the runs show no growth, but those without an outlier do, the result is theirs.
  Difference compare(std::span<const SampledValue> runs) const;

 private:
  Difference compare_with(const Runs& old_runs, std::span<const SampledValue> runs) const;
  Runs steady_runs(std::span<const SampledValue> runs) const;
  Difference compare_means(std::span<const SampledValue> runs, const Runs& old_runs,
                           const Runs& new_runs) const;

  std::span<const Runs> old_nights_;
  Runs new_runs_;
  double tolerance_;
  // How many standard errors it takes. Student's are infinite with no degree of freedom.
  double normal_;
  std::vector<double> student_;  // by the number of runs
};

double mean_of(std::span<const SampledValue> values, const Runs& runs);
double median(std::vector<double> values);

}  // namespace perfmill
