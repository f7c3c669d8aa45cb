#include "core/stat/shadow_stats.h"

namespace perfmill {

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

void choose_aggregation(ShadowStats& stats, std::optional<Aggregation> wanted) {
  const Aggregation have = stats.aggregation;
  const Aggregation want = wanted.value_or(stats.recorded);
  if (stats.events.empty() || want == Aggregation::finest) return;
  if (have != want && have != Aggregation::finest && want != Aggregation::global &&
      (want > have || have > Aggregation::core))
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
