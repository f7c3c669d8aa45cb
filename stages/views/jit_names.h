#pragma once

#include <string>

namespace perfmill {

// A JIT's name for a function, without what differs between builds or runs: its tier or number, its line and
// column, and the folder of its source.
std::string lasting_jit_name(std::string_view name);

}  // namespace perfmill
