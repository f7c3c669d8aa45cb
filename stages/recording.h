// An open recording: its metadata, and where its records are.
#pragma once

#include <memory>
#include <vector>

#include "core/format/byte_source.h"
#include "core/format/metadata.h"
#include "core/profile/profile.h"

namespace perfmill {

// A run of records: the data of a file, one file of a directory, or the rest of a pipe.
struct RecordStream {
  std::string name;                        // for messages; empty unless there are several
  std::shared_ptr<const MappedFile> file;  // null for a pipe
  Bytes bytes;
  std::unique_ptr<ByteSource> pipe;
};

struct Recording {
  std::string name;
  Metadata metadata;
  std::vector<RecordStream> streams;
  uint32_t parts = 0;  // of a directory: one more than the highest N of its data.N files

  // Round markers order the records of one stream only.
  bool has_rounds() const { return streams.size() == 1; }
};

Recording open_mapped_recording(const std::shared_ptr<const MappedFile>& file, int64_t modified);
Recording open_piped_recording(std::unique_ptr<ByteSource> pipe, int64_t now);
// Adds the data.N files that lie beside the header file of a `perf record --threads` directory.
void add_directory_streams(Recording& recording, const Path& directory);
// Names data.`begin` up to the one before data.`end`.
std::string describe_missing_parts(uint64_t begin, uint64_t end);

InputTraits traits_of(std::span<const Attr> attrs);

}  // namespace perfmill
