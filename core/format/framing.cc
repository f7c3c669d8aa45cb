#include "core/format/framing.h"

namespace perfmill {

size_t Framing::find_boundary(size_t from, size_t limit) const {
  for (size_t offset = from; offset < limit; ++offset) {
    const auto type = stream_.peek<uint32_t>(offset);
    if (type != 0 && type <= UINT8_MAX && is_boundary(offset)) return offset;
  }
  return limit;
}

bool Framing::is_boundary(size_t offset) const {
  constexpr size_t auxtrace_record_size = 48;
  for (size_t seen = 0; seen < run_length; ++seen) {
    if (offset == stream_.remaining()) return true;
    const Record record = Record::at(stream_, offset);
    // A run may end in a record that the end of the file cut off.
    if (!record.is_whole())
      return seen > 0 && (stream_.remaining() - offset < record_header_size ||
                          (record.size >= record_header_size && !record_name(record.type).empty()));
    if (!is_plausible(record)) return false;
    if (record.payload_size() != 0)
      return seen > 0 || (record.type == RecordType::auxtrace && record.size == auxtrace_record_size);
    offset += record.size;
  }
  return true;
}

bool Framing::is_plausible(const Record& record) const {
  if (record_name(record.type).empty()) return false;
  if (record.type == RecordType::finished_round) return record.size == record_header_size && record.misc == 0;
  if (!record.from_kernel()) return record.misc == 0 || record.type == RecordType::build_id;
  if (record.size % sizeof(uint64_t) != 0) return false;
  if (record.type != RecordType::sample)
    return record.body.remaining() >= events_.layout(events_.of_trailer(record)).trailer_size();
  const uint32_t event = events_.of_sample(record);
  Sample sample;
  return event != EventIndex::unknown && events_.layout(event).parse(record, sample) == 0;
}

}  // namespace perfmill
