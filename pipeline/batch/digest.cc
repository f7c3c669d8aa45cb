#include "pipeline/batch/digest.h"

#include <fmt/format.h>

#include "core/base/hash.h"

namespace perfmill {

std::string digest_of(Bytes bytes) {
  const Digest digest = digest_bytes(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

std::string digest_of(const Json& value) { return digest_of(Bytes(PERFMILL_VERSION + to_cbor(value))); }

std::string digest_of_file(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  return file ? digest_of(MappedFile(*file).bytes()) : "";
}

bool is_digest(std::string_view text) {
  return text.size() == 2 * sizeof(Digest) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace perfmill
