#include "core/stat/shadow_stats.h"

namespace perfmill {
namespace {

bool can_be_summed_to(Aggregation have, Aggregation want) {
  using enum Aggregation;
  return have == want || have == finest || want == global || (have == core && want == die) ||
         ((have == core || have == die) && want == socket);
}

}  // namespace

Aggregate Aggregate::within(Aggregation aggregation) const {
  switch (aggregation) {
    case Aggregation::global: return {};
    case Aggregation::socket: return {{.socket = place.socket}};
    case Aggregation::die: return {{.socket = place.socket, .die = place.die}};
    case Aggregation::core: return {{.socket = place.socket, .die = place.die, .core = place.core}};
    case Aggregation::node: return {{.node = place.node}};
    case Aggregation::cpu: return {.cpu = cpu};
    case Aggregation::thread: return {.tid = tid, .comm = comm};
    case Aggregation::finest: break;
  }
  return *this;
}

uint64_t ShadowStats::interval_length(size_t index) const {
  return interval_ends[index] - (index > 0 ? std::min(interval_ends[index - 1], interval_ends[index]) : 0);
}

uint64_t ShadowStats::usual_interval_length() const {
  std::vector<uint64_t> lengths(std::max<size_t>(interval_ends.size() - 1, 1));
  for (size_t index = 0; index < lengths.size(); ++index) lengths[index] = interval_length(index);
  std::ranges::sort(lengths);
  return lengths[(lengths.size() - 1) / 2];
}

void choose_aggregation(ShadowStats& stats, std::optional<Aggregation> wanted) {
  const Aggregation have = stats.aggregation;
  const Aggregation want = wanted.value_or(stats.recorded);
  if (stats.events.empty() || want == Aggregation::finest) return;
  if (!can_be_summed_to(have, want))
    fail("its counts are {}, which cannot give counts {}", aggregation_name(have), aggregation_name(want));
  stats.aggregation = want;
}

std::string_view aggregation_name(Aggregation aggregation) {
  static constexpr auto names =
      std::to_array<std::string_view>({"totals", "per socket", "per die", "per core", "per node", "per CPU",
                                       "per thread", "per CPU and thread"});
  return names[raw(aggregation)];
}

}  // namespace perfmill
