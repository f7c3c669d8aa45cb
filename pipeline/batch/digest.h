// Names for content, by which a job tells what has changed.
#pragma once

#include "pipeline/batch/json_file.h"

namespace perfmill {

std::string digest_of(Bytes bytes);
// Each version of perfmill gives another.
std::string digest_of(const Json& value);
// Empty if there is no such file.
std::string digest_of_file(const Path& path);
bool is_digest(std::string_view text);

}  // namespace perfmill
