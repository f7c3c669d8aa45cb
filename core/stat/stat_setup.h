#pragma once

#include "core/format/stat_records.h"
#include "core/stat/shadow_stats.h"

namespace perfmill {

// How perf stat was set up. Complete before the first count.
struct StatSetup {
  StatConfig config;
  std::vector<StatThread> threads;
};

// What perf stat was asked to show. The stored numbers changed meaning between versions.
Aggregation recorded_aggregation(const StatSetup& setup, const Metadata& metadata);

}  // namespace perfmill
