#include "core/profile/time_filter.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"

namespace perfmill {
namespace {

std::optional<Timestamp> parse_seconds(std::string_view text, Timestamp if_empty) {
  if (text.empty()) return if_empty;
  const auto seconds = parse_number<uint32_t>(take_until(text, '.'));
  if (!seconds || text.size() > 9) return std::nullopt;
  const auto nanoseconds = parse_number<uint32_t>(fmt::format("{:0<9}", text));
  if (!nanoseconds) return std::nullopt;
  const Timestamp time{*seconds * uint64_t{1'000'000'000} + *nanoseconds};
  return time == Timestamp{} ? if_empty : time;
}

std::optional<std::pair<double, double>> parse_share(std::string_view text) {
  const auto first = parse_number<double>(take_until(text, '%'));
  if (!first) return std::nullopt;
  if (text.empty()) return std::pair(0.0, *first / 100);
  if (const auto slice = parse_number<uint32_t>(text.substr(1)); text.starts_with('/') && slice)
    return std::pair(*first * (*slice - 1.0) / 100, *first * *slice / 100);
  if (!text.starts_with('-') || !text.ends_with('%')) return std::nullopt;
  const auto last = parse_number<double>(text.substr(1, text.size() - 2));
  return last ? std::optional(std::pair(*first / 100, *last / 100)) : std::nullopt;
}

std::vector<TimeRange> in_order_and_apart(std::vector<TimeRange> ranges) {
  std::ranges::sort(ranges, {}, &TimeRange::first);
  std::vector<TimeRange> apart;
  for (const TimeRange& range : ranges) {
    if (apart.empty() || range.first > apart.back().last) apart.push_back(range);
    apart.back().last = std::max(apart.back().last, range.last);
  }
  return apart;
}

}  // namespace

TimeFilter::TimeFilter(std::string_view text) : text_(text) {
  if (text.contains('%')) {
    for (const std::string_view piece : split(text, ",")) {
      const auto share = parse_share(piece);
      if (!share || !(0 <= share->first && share->first < share->second && share->second <= 1))
        fail("bad --time slice '{}': write 10%/2 or 0%-10%", piece);
      shares_.push_back(*share);
    }
    return;
  }
  for (const std::string_view piece : split(text, " ")) {
    std::string_view rest = piece;
    const auto first = parse_seconds(take_until(rest, ','), {});
    const auto last = parse_seconds(rest, end_of_time);
    if (!first || !last || *last < *first) fail("bad --time range '{}': write START,STOP in seconds", piece);
    if (!piece.empty()) absolute_.push_back({*first, *last});
  }
  if (!is_set()) fail("a --time range is empty");
  absolute_ = in_order_and_apart(std::move(absolute_));
}

std::vector<TimeRange> TimeFilter::ranges(TimeRange recording) const {
  if (shares_.empty()) return absolute_;
  if (recording.last == Timestamp{})
    fail("--time in percent needs the first and last sample times, which it does not store");
  const auto at = [&](double share) {
    return raw(recording.first) +
           static_cast<uint64_t>(
               std::round(share * static_cast<double>(raw(recording.last) - raw(recording.first))));
  };
  std::vector<TimeRange> ranges;
  // Neighbouring slices share no instant.
  for (const auto& [first, last] : shares_)
    ranges.push_back({Timestamp{at(first)}, Timestamp{at(last) - (last < 1 ? 1 : 0)}});
  return in_order_and_apart(std::move(ranges));
}

uint64_t TimeFilter::duration_of(TimeRange recording) const {
  uint64_t duration = 0;
  for (const TimeRange& range : is_set() ? ranges(recording) : std::vector{recording}) {
    const Timestamp start = std::max(range.first, recording.first);
    const Timestamp end = std::min(range.last, recording.last);
    if (start < end) duration += raw(end) - raw(start);
  }
  return duration;
}

}  // namespace perfmill
