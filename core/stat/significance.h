// Whether a difference between two sets of runs is more than noise.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace perfmill {

struct SampledValue {
  double value = 0;
  uint64_t samples = 0;
};

// How many standard errors a one-sided test needs.
struct Thresholds {
  double normal = 0;
  double student = 0;  // infinite with no degree of freedom
};

Thresholds thresholds_for(double significance, size_t degrees_of_freedom);

struct Difference {
  double old_mean = 0;
  double new_mean = 0;
  double margin = 0;  // the larger of what sampling noise and run-to-run noise could explain
};

Difference compare_means(std::span<const SampledValue> old_runs, std::span<const SampledValue> new_runs,
                         const Thresholds& thresholds);

double median(std::vector<double> values);

}  // namespace perfmill
