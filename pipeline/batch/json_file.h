// The JSON values that a job keeps in files.
#pragma once

#include <nlohmann/json.hpp>

#include "core/base/file.h"

namespace perfmill {

using Json = nlohmann::json;

// Unlike JSON text, CBOR keeps any bytes of a file's name.
std::string to_cbor(const Json& value);
void store_value(const Path& path, const Json& value);
// Null if it is missing or unreadable.
Json load_value(const Path& path);

// Readable, with invalid UTF-8 replaced.
std::string json_text(const Json& value);

}  // namespace perfmill
