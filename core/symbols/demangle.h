#pragma once

#include <string>

namespace perfmill {

// A C++, Rust, OCaml or Java symbol as perf shows it: no parameters, return type or hash.
// Any other name comes back as it is.
std::string demangle(std::string_view name);

// "map<int, int>::find" gives "map<>::find", for where there is little room.
std::string without_template_arguments(std::string_view name);

}  // namespace perfmill
