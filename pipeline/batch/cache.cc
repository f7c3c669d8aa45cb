#include "pipeline/batch/cache.h"

#include "core/base/error.h"
#include "core/base/hash.h"

namespace perfmill {
namespace {

std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

}  // namespace

std::string digest_of(Bytes bytes) {
  const Digest digest = digest_bytes(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

std::string digest_of(const Json& value) { return digest_of(Bytes(PERFMILL_VERSION + to_cbor(value))); }

std::string digest_of_file(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  return file ? digest_of(MappedFile(*file).bytes()) : "";
}

void write_if_changed(const Path& path, Bytes bytes, AtomicFile::Durability durability) {
  if (digest_of_file(path) != digest_of(bytes)) write_file(path, bytes, durability);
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

Path Cache::path(const std::string& key, std::string_view extension) {
  const std::lock_guard lock(mutex_);
  used_.insert(key);
  return folder_ / (key + std::string(extension));
}

Json Cache::remember(const Json& dependencies, absl::FunctionRef<Json()> compute) {
  const std::string key = digest_of(dependencies);
  Json value = load(key);
  if (value.is_null()) store(key, value = compute());
  return value;
}

void Cache::remove_unused() const { tidy_folder(folder_, used_); }

void tidy_folder(const Path& folder, const std::set<std::string>& kept) {
  constexpr size_t digest_size = 32;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string stem = entry.path().stem();
    const Path extension = entry.path().extension();
    const bool is_digest =
        stem.size() == digest_size && stem.find_first_not_of("0123456789abcdef") == std::string::npos;
    if ((is_digest && (extension == ".pmill" || extension == ".cbor") && !kept.contains(stem)) ||
        (stem.starts_with(".perfmill-") && extension == ".tmp"))
      remove(entry.path(), ignored);
  }
}

}  // namespace perfmill
