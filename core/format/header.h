// The start of a recording: a file header with its sections, or a pipe's opening records.
#pragma once

#include "core/format/byte_source.h"
#include "core/format/metadata.h"

namespace perfmill {

inline constexpr uint64_t perf_magic = 0x32454c4946524550;  // "PERFILE2"
inline constexpr uint64_t pipe_header_size = 16;
inline constexpr uint64_t file_header_size = 104;

// Both take the first bytes of an input.
bool is_recording(Bytes start);
bool is_pipe_recording(Bytes start);

// Refuses recordings that were joined with cat or >>. `rest` is what lies at `offset`, where no record does.
void refuse_second_recording(Bytes rest, uint64_t offset);

// `data_size` is cut to what the file holds, or made up if the recorder never wrote it.
Metadata read_file_header(Bytes file);

// Consumes the header and the records that stand in for one.
Metadata read_pipe_header(ByteSource& source);

}  // namespace perfmill
