#pragma once

#include <string>

#include "core/base/timings.h"

namespace perfmill {

// What --timings prints. docs/performance.md explains the model.
std::string timings_text(const Timings& timings, size_t jobs);

}  // namespace perfmill
