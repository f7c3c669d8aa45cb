// The parsers written here, as functions of untrusted bytes. Each may refuse them, but not crash.
#pragma once

#include <map>

#include "core/base/ids.h"

namespace perfmill::testing {

// By name, which is also that of the target's folder in corpus/. Each returns whether it accepted the bytes.
const std::map<std::string_view, bool (*)(Bytes)>& fuzz_targets();

}  // namespace perfmill::testing
