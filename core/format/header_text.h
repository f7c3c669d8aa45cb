#pragma once

#include "core/format/metadata.h"

namespace perfmill {

// The body of `perf report --header`.
std::string describe_header(const Metadata& metadata);

}  // namespace perfmill
