#include "core/stat/significance.h"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numbers>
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

size_t slowest_of(std::span<const SampledValue> values, const Runs& runs) {
  return std::ranges::max(runs, {}, [&](size_t run) { return values[run].value; });
}

// Of a new night's mean against theirs. From the steps between neighbours, so a lasting change counts once.
double night_error(const std::vector<double>& means) {
  const auto count = static_cast<double>(means.size());
  double steps = 0;
  for (const auto [before, after] : std::views::pairwise(means)) steps += std::abs(after - before);
  // Two normal values are on average 2 / sqrt(pi) standard deviations apart.
  return steps / (count - 1) / (2 * std::numbers::inv_sqrtpi) * std::sqrt(1 + 1 / count);
}

bool is_large_step(const Difference& step, double change) {
  return change > std::max(step.allowance(), least_speed_up * step.old_mean);
}

using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double student_threshold(double significance, size_t degrees_of_freedom) {
  if (degrees_of_freedom == 0) return HUGE_VAL;
  return quantile(complement(
      boost::math::students_t_distribution<double, Policy>(static_cast<double>(degrees_of_freedom)),
      significance));
}

}  // namespace

Sides::Sides(std::span<const Runs> nights, size_t all_runs)
    : old_nights(nights),
      old_runs(runs_of(nights)),
      new_runs(std::from_range, std::views::iota(old_runs.size(), all_runs)) {}

GrowthTest::GrowthTest(const Settings& settings, const Sides& sides)
    : settings_(settings),
      sides_(sides),
      normal_(
          quantile(complement(boost::math::normal_distribution<double, Policy>(), settings.significance))) {
  for (size_t degrees = 0; degrees < sides.run_count(); ++degrees)
    student_.push_back(
        student_threshold(settings.significance, std::max(degrees, settings.least_degrees_of_freedom)));
}

Difference GrowthTest::compare(std::span<const SampledValue> runs) const {
  Difference all = compare_with(sides_.old_nights, runs);
  if (all.excess() > 0) return all;
  std::vector<Runs> nights = steady_nights(runs);
  drop_slow_run(nights, runs);
  if (std::ranges::equal(nights, sides_.old_nights)) return all;
  Difference steady = compare_with(nights, runs);
  return steady.excess() > 0 ? steady : all;
}

// One very slow new run adds more to the noise than to the mean, and so would hide that the others are slow
// too.
Difference GrowthTest::compare_with(Nights old_nights, std::span<const SampledValue> runs) const {
  Difference all = compare_means(runs, old_nights, sides_.new_runs);
  if (all.excess() > 0 || sides_.new_runs.size() < 3) return all;
  Runs others = sides_.new_runs;
  std::erase(others, slowest_of(runs, others));
  Difference trimmed = compare_means(runs, old_nights, others);
  trimmed.lacks_slowest_run = true;
  return trimmed.excess() > 0 ? trimmed : all;
}

// A speed-up among the old runs would pass for noise, and so hide the next regression. One that has lasted
// two nights outdates those before it. One that has not may have been luck, so its own night goes.
std::vector<Runs> GrowthTest::steady_nights(std::span<const SampledValue> runs) const {
  const auto has_shrunk = [&](Nights before, const Runs& after) {
    const Difference step = compare_means(runs, before, after);
    return is_large_step(step, -step.growth());
  };
  Nights nights = sides_.old_nights;
  for (size_t later = nights.size() - 1; later >= 2; --later)
    if (has_shrunk(nights.first(nights.size() - later), runs_of(nights.last(later))))
      nights = nights.last(later);
  for (const Runs& night : nights) {
    std::vector others(std::from_range, nights);
    std::erase(others, night);
    if (!others.empty() && has_shrunk(others, night)) return others;
  }
  return {std::from_range, nights};
}

// It too would pass for noise.
void GrowthTest::drop_slow_run(std::vector<Runs>& nights, std::span<const SampledValue> runs) const {
  const size_t slowest = slowest_of(runs, runs_of(nights));
  std::vector<Runs> others = nights;
  for (Runs& night : others) std::erase(night, slowest);
  std::erase(others, Runs());
  // Among fewer it may well be the other of two speeds, which the new runs have by chance.
  if (runs_of(others).size() < 8) return;
  if (const Difference step = compare_means(runs, others, {slowest}); is_large_step(step, step.growth()))
    nights = others;
}

Difference GrowthTest::compare_means(std::span<const SampledValue> runs, Nights old_nights,
                                     const Runs& new_runs) const {
  const Runs old_runs = runs_of(old_nights);
  const SideSummary before = summarize(runs, old_runs);
  const SideSummary after = summarize(runs, new_runs);
  const double student = student_[old_runs.size() + new_runs.size() - 2];
  const double slowdown = settings_.host_slowdown * before.mean;
  Difference difference{before.mean, after.mean, settings_.tolerance * before.mean + slowdown,
                        HUGE_VAL,    0,          old_runs};
  if (std::isinf(student)) return difference;
  if (old_nights.size() > 1)
    difference.night_margin =
        std::min(student * night_error(means_of(runs, old_nights)), settings_.most_night_noise * before.mean);
  const double pooled_variance =
      (before.squares + after.squares) / std::max(before.count + after.count - 2, 1.0);
  difference.margin = std::max(
      {slowdown + normal_ * std::sqrt(before.sampling_variance + after.sampling_variance),
       student * std::sqrt(pooled_variance * (1 / before.count + 1 / after.count)), difference.night_margin});
  return difference;
}

double mean_of(std::span<const SampledValue> values, const Runs& runs) {
  return summarize(values, runs).mean;
}

std::vector<double> means_of(std::span<const SampledValue> values, std::span<const Runs> nights) {
  return {std::from_range,
          nights | std::views::transform([&](const Runs& night) { return mean_of(values, night); })};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace perfmill
