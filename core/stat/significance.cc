#include "core/stat/significance.h"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <ranges>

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

using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double student_threshold(const GrowthTest::Settings& settings, size_t runs) {
  const size_t degrees_of_freedom = std::max(runs, settings.least_degrees_of_freedom + 2) - 2;
  if (degrees_of_freedom == 0) return HUGE_VAL;
  return quantile(complement(
      boost::math::students_t_distribution<double, Policy>(static_cast<double>(degrees_of_freedom)),
      settings.significance));
}

}  // namespace

GrowthTest::GrowthTest(const Settings& settings, size_t runs, size_t old_runs)
    : old_runs_(old_runs),
      tolerance_(settings.tolerance),
      normal_(
          quantile(complement(boost::math::normal_distribution<double, Policy>(), settings.significance))),
      student_(student_threshold(settings, runs)),
      student_without_one_(student_threshold(settings, runs - 1)) {}

Difference GrowthTest::compare(std::span<const SampledValue> runs) const {
  const Difference all = compare_means(runs, student_);
  if (all.excess() > 0 || runs.size() - old_runs_ < 3) return all;
  std::vector<SampledValue> others(std::from_range, runs);
  others.erase(std::ranges::max_element(others | std::views::drop(old_runs_), {}, &SampledValue::value));
  Difference trimmed = compare_means(others, student_without_one_);
  trimmed.lacks_slowest_run = true;
  return trimmed.excess() > 0 ? trimmed : all;
}

Difference GrowthTest::compare_means(std::span<const SampledValue> runs, double student) const {
  const SideSummary before = summarize(runs.first(old_runs_));
  const SideSummary after = summarize(runs.subspan(old_runs_));
  Difference difference{before.mean, after.mean, tolerance_ * before.mean, HUGE_VAL};
  if (std::isinf(student)) return difference;
  const double pooled_variance =
      (before.squares + after.squares) / std::max(before.count + after.count - 2, 1.0);
  difference.margin = std::max(normal_ * std::sqrt(before.sampling_variance + after.sampling_variance),
                               student * std::sqrt(pooled_variance * (1 / before.count + 1 / after.count)));
  return difference;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace perfmill
