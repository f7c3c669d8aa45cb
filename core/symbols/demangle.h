#pragma once

#include <string>

namespace perfmill {

// A C++, Rust, OCaml or Java symbol as perf shows it: no parameters, return type or hash.
// Any other name comes back as it is.
std::string demangle(std::string_view name);

}  // namespace perfmill
