#include "stages/chunk.h"

#include "core/base/error.h"

namespace perfmill {

void RecordTally::add(const RecordTally& other) {
  for (const auto& [type, count] : other.records) records[type] += count;
  events.resize(std::max(events.size(), other.events.size()));
  for (size_t event = 0; event < other.events.size(); ++event) {
    events[event].samples += other.events[event].samples;
    add_checked(events[event].lost, other.events[event].lost);
  }
  add_checked(lost_records, other.lost_records);
  malformed += other.malformed;
  unknown_ids += other.unknown_ids;
}

}  // namespace perfmill
