#include "core/stat/significance.h"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace perfmill {
namespace {

struct SideSummary {
  double count = 0;
  double mean = 0;
  double squares = 0;            // of the deviations from the mean
  double sampling_variance = 0;  // of the mean: a count of n samples has variance n
};

SideSummary summarize(std::span<const SampledValue> runs) {
  SideSummary side{static_cast<double>(runs.size())};
  for (const SampledValue& run : runs) side.mean += run.value / side.count;
  for (const SampledValue& run : runs) {
    side.squares += (run.value - side.mean) * (run.value - side.mean);
    if (run.samples > 0)
      side.sampling_variance +=
          run.value * run.value / static_cast<double>(run.samples) / (side.count * side.count);
  }
  return side;
}

}  // namespace

Thresholds thresholds_for(double significance, size_t degrees_of_freedom) {
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const double normal =
      quantile(complement(boost::math::normal_distribution<double, Policy>(), significance));
  if (degrees_of_freedom == 0) return {normal, HUGE_VAL};
  return {normal, quantile(complement(boost::math::students_t_distribution<double, Policy>(
                                          static_cast<double>(degrees_of_freedom)),
                                      significance))};
}

Difference compare_means(std::span<const SampledValue> old_runs, std::span<const SampledValue> new_runs,
                         const Thresholds& thresholds) {
  const SideSummary before = summarize(old_runs);
  const SideSummary after = summarize(new_runs);
  if (std::isinf(thresholds.student)) return {before.mean, after.mean, HUGE_VAL};
  const double pooled_variance = (before.squares + after.squares) / (before.count + after.count - 2);
  return {before.mean, after.mean,
          std::max(thresholds.normal * std::sqrt(before.sampling_variance + after.sampling_variance),
                   thresholds.student * std::sqrt(pooled_variance * (1 / before.count + 1 / after.count)))};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace perfmill
