// What a file is, without reading it as an input.
#pragma once

#include "core/base/file.h"
#include "core/format/header.h"

namespace perfmill {

// Enough of a file to tell its kind by.
inline constexpr size_t magic_size = pipe_header_size;

enum class FileKind : uint8_t {
  recording,  // from perf record, or an archive too broken to tell
  stored_profile,
  other
};

// Of an archive, only the start is unpacked.
FileKind kind_by_start(const File& file);
// A snapshot, and what is no regular file, are `other`.
FileKind kind_of(const Path& path);

// `input` may be "-".
bool is_same_file(const Path& input, const Path& other);

}  // namespace perfmill
