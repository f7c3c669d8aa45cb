// Where records begin and end. They have no sync marker, so after damage, or in the middle of a
// file, a boundary can only be recognised by what follows it.
#pragma once

#include "core/format/metadata.h"

namespace perfmill {

class Framing {
 public:
  // How many records in a row make a boundary believable, and so how far ahead it looks.
  static constexpr size_t run_length = 4;
  static constexpr size_t lookahead = (run_length + 2) * max_record_size;

  // `stream` must reach `lookahead` bytes past any offset that is asked about, or to the end.
  Framing(const EventIndex& events, Cursor stream) : events_(events), stream_(stream) {}

  // Whether a walk from record to record can go on through `record`, which is at `offset`.
  bool is_intact(const Record& record, size_t offset) const {
    if (!record.is_whole() || is_torn(record, offset)) [[unlikely]]
      return false;
    return record.type == RecordType::sample || !record_name(record.type).empty() ||
           (record.type != RecordType::none && is_boundary(offset + record.size));
  }

  // The first believable boundary in [from, limit), or else `limit`.
  size_t find_boundary(size_t from, size_t limit) const;

 private:
  // Zeros where the next header should be, reaching back into this record, have overwritten its end.
  bool is_torn(const Record& record, size_t offset) const {
    const size_t end = offset + record.size;
    return Cursor(stream_.rest()).peek<uint64_t>(end) == 0 &&
           stream_.remaining() - end >= record_header_size &&
           stream_.peek<uint64_t>(end - sizeof(uint64_t)) == 0 && record.payload_size() == 0;
  }

  bool is_boundary(size_t offset) const;
  bool is_plausible(const Record& record) const;

  const EventIndex& events_;
  Cursor stream_;
};

}  // namespace perfmill
