#pragma once

#include <set>

#include "core/base/file.h"

namespace perfmill {

// The shell's patterns, and "**/" for any number of directories. A relative one starts from `base`.
// A folder that cannot be searched counts as a match, so that what it hides is not lost unnoticed.
std::set<Path> paths_matching(const std::string& pattern, const Path& base);

}  // namespace perfmill
