#pragma once

#include "core/format/metadata.h"

namespace perfmill {

// Adds one feature section to `metadata`, whose events must be there already.
// False if the section is broken.
[[nodiscard]] bool read_feature(Feature feature, Cursor body, Metadata& metadata);

// The section for `feature`. Empty for one that is only a flag.
std::string write_feature(Feature feature, const Metadata& metadata);

}  // namespace perfmill
