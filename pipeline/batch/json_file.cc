#include "pipeline/batch/json_file.h"

#include "core/base/output.h"

namespace perfmill {

std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

void store_value(const Path& path, const Json& value) { write_file(path, to_cbor(value)); }

Json load_value(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  const Json value = file ? Json::from_cbor(file->read_rest(), true, false) : Json();
  return value.is_discarded() ? Json() : value;
}

std::string json_text(const Json& value) {
  return value.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace perfmill
