#pragma once

#include "core/format/metadata.h"

namespace perfmill {

struct RecoveredCgroups {
  std::vector<std::string> of_event;  // empty if no cgroup was asked for
  std::string warning;
};

// perf stat record stores no cgroup names. They survive only in its command line, and
// --for-each-cgroup shows in the event list as one block of events for each.
RecoveredCgroups recover_cgroups(const Metadata& metadata);

}  // namespace perfmill
