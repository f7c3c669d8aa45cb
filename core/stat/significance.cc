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

SideSummary summarize(std::span<const SampledValue> all, const Runs& chosen) {
  const auto runs = chosen | std::views::transform([&](size_t run) { return all[run]; });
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

Runs runs_of(std::span<const Runs> nights) { return {std::from_range, nights | std::views::join}; }

using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double student_threshold(const GrowthTest::Settings& settings, size_t runs) {
  const size_t degrees_of_freedom = std::max(runs, settings.least_degrees_of_freedom + 2) - 2;
  if (degrees_of_freedom == 0) return HUGE_VAL;
  return quantile(complement(
      boost::math::students_t_distribution<double, Policy>(static_cast<double>(degrees_of_freedom)),
      settings.significance));
}

}  // namespace

GrowthTest::GrowthTest(const Settings& settings, size_t runs, std::span<const Runs> old_nights)
    : old_nights_(old_nights),
      new_runs_(std::from_range, std::views::iota(old_nights.back().back() + 1, runs)),
      tolerance_(settings.tolerance),
      normal_(
          quantile(complement(boost::math::normal_distribution<double, Policy>(), settings.significance))) {
  for (size_t count = 0; count <= runs; ++count) student_.push_back(student_threshold(settings, count));
}

Difference GrowthTest::compare(std::span<const SampledValue> runs) const {
  Difference all = compare_with(runs_of(old_nights_), runs);
  if (all.excess() > 0 || old_nights_.size() == 1) return all;
  Difference steady = compare_with(steady_runs(runs), runs);
  return steady.excess() > 0 ? steady : all;
}

// One very slow new run adds more to the noise than to the mean, and so would hide that the others are slow
// too.
Difference GrowthTest::compare_with(const Runs& old_runs, std::span<const SampledValue> runs) const {
  Difference all = compare_means(runs, old_runs, new_runs_);
  if (all.excess() > 0 || new_runs_.size() < 3) return all;
  Runs others = new_runs_;
  others.erase(std::ranges::max_element(others, {}, [&](size_t run) { return runs[run].value; }));
  Difference trimmed = compare_means(runs, old_runs, others);
  trimmed.lacks_slowest_run = true;
  return trimmed.excess() > 0 ? trimmed : all;
}

// A speed-up among the old runs would pass for noise, and so hide the next regression. One that has lasted
// two nights outdates those before it. One that has not may have been luck, so its own night goes.
Runs GrowthTest::steady_runs(std::span<const SampledValue> runs) const {
  const auto has_shrunk = [&](const Runs& before, const Runs& after) {
    const Difference step = compare_means(runs, before, after);
    return -step.growth() > std::max(step.allowance(), least_speed_up * step.old_mean);
  };
  std::span<const Runs> nights = old_nights_;
  for (size_t later = nights.size() - 1; later >= 2; --later)
    if (has_shrunk(runs_of(nights.first(nights.size() - later)), runs_of(nights.last(later))))
      nights = nights.last(later);
  Runs all = runs_of(nights);
  for (const Runs& night : nights) {
    Runs others;
    std::ranges::set_difference(all, night, std::back_inserter(others));
    if (!others.empty() && has_shrunk(others, night)) return others;
  }
  return all;
}

Difference GrowthTest::compare_means(std::span<const SampledValue> runs, const Runs& old_runs,
                                     const Runs& new_runs) const {
  const SideSummary before = summarize(runs, old_runs);
  const SideSummary after = summarize(runs, new_runs);
  const double student = student_[old_runs.size() + new_runs.size()];
  Difference difference{before.mean, after.mean, tolerance_ * before.mean, HUGE_VAL, old_runs};
  if (std::isinf(student)) return difference;
  const double pooled_variance =
      (before.squares + after.squares) / std::max(before.count + after.count - 2, 1.0);
  difference.margin = std::max(normal_ * std::sqrt(before.sampling_variance + after.sampling_variance),
                               student * std::sqrt(pooled_variance * (1 / before.count + 1 / after.count)));
  return difference;
}

double mean_of(std::span<const SampledValue> values, const Runs& runs) {
  return summarize(values, runs).mean;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace perfmill
