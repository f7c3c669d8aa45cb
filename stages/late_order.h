#pragma once

#include <algorithm>
#include <vector>

#include "core/base/ids.h"

namespace perfmill {

// A record is late if its time had been released before it was read. As in perf, a round's late records are
// replayed in the order of their own times, before any other that still waits. So they all count at the
// released time, and the side-band records among them trade positions to keep that order.
struct LateOrder {
  std::vector<Moment> recorded;           // of those side-band records, sorted
  std::vector<StreamPosition> positions;  // that they get, sorted too

  // The position at which a late sample finds the history that precedes it.
  StreamPosition position_of(Moment sample) const {
    const auto before = static_cast<size_t>(std::ranges::lower_bound(recorded, sample) - recorded.begin());
    uint64_t position = raw(sample.position);
    if (before > 0) position = std::max(position, raw(positions[before - 1]));
    if (before < positions.size()) position = std::min(position, raw(positions[before]) - 1);
    return StreamPosition{position};
  }
};

}  // namespace perfmill
