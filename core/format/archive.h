// Recordings that were compressed as whole files, with gzip or zstd.
#pragma once

#include "core/format/byte_source.h"

namespace perfmill {

// Far above what real recordings reach.
inline constexpr uint64_t max_expansion = 10'000;
inline constexpr uint64_t expansion_allowance = uint64_t{64} << 20;

// Refuses input that has grown past the limit.
void check_expansion(uint64_t compressed, uint64_t expanded);

bool is_archive(Bytes start);

// Writes what can be unpacked to `out`. Returns false if the archive is cut off or broken.
// It may stop once it has written `enough` bytes.
bool unpack_archive(ByteSource& source, const File& out, uint64_t enough = UINT64_MAX);

}  // namespace perfmill
