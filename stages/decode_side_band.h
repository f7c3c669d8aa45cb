#pragma once

#include "stages/context.h"

namespace perfmill {

// The time that orders a record. Untimed ones take effect where they stand.
inline Timestamp replay_time(Timestamp recorded, const EventIndex& events) {
  return events.is_timed() && recorded != end_of_time ? recorded : Timestamp{};
}

// Parses and interns any record but a sample, a count or a marker. False if it is malformed.
bool decode_side_band(const Record& record, StreamPosition position, StageContext& context, Segment& segment,
                      RecordTally& tally);

}  // namespace perfmill
