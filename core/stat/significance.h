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

struct Sides {
  // The old runs come first.
  Sides(std::span<const Runs> nights, size_t all_runs);
  size_t run_count() const { return old_runs.size() + new_runs.size(); }

  std::span<const Runs> old_nights;  // oldest first
  Runs old_runs;
  Runs new_runs;
};

struct Difference {
  double old_mean = 0;
  double new_mean = 0;
  double tolerated = 0;
  double margin = 0;        // the most that any kind of noise could explain
  double night_margin = 0;  // what that between nights could
  Runs old_runs;            // that count
  bool lacks_slowest_run = false;

  double growth() const { return new_mean - old_mean; }
  double allowance() const { return std::max(tolerated, margin); }
  double excess() const { return growth() - allowance(); }
  std::optional<double> percent_of_old(double amount) const {
    return old_mean > 0 ? std::optional(100 * amount / old_mean) : std::nullopt;
  }
};

// One-sided.
class GrowthTest {
 public:
  // The tolerance, slowdown and noise are parts of the old mean.
  struct Settings {
    double significance = 0;
    double tolerance = 0;
    double host_slowdown = 0;  // which is no growth
    double most_night_noise = 0;
    size_t least_degrees_of_freedom = 0;
  };

  GrowthTest(const Settings& settings, const Sides& sides);

  // If all the runs show no growth, but those without an outlier do, the result is theirs.
  Difference compare(std::span<const SampledValue> runs) const;

 private:
  using Nights = std::span<const Runs>;

  Difference compare_with(Nights old_nights, std::span<const SampledValue> runs) const;
  std::vector<Runs> steady_nights(std::span<const SampledValue> runs) const;
  void drop_slow_run(std::vector<Runs>& nights, std::span<const SampledValue> runs) const;
  Difference compare_means(std::span<const SampledValue> runs, Nights old_nights, const Runs& new_runs) const;

  const Settings settings_;
  const Sides& sides_;
  // How many standard errors it takes. Student's are infinite with no degree of freedom.
  double normal_;
  std::vector<double> student_;  // by the degrees of freedom
};

double mean_of(std::span<const SampledValue> values, const Runs& runs);
std::vector<double> means_of(std::span<const SampledValue> values, std::span<const Runs> nights);
double median(std::vector<double> values);

}  // namespace perfmill
