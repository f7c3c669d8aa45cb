#include "pipeline/batch/cache.h"

namespace perfmill {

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
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string stem = entry.path().stem();
    const Path extension = entry.path().extension();
    if ((is_digest(stem) && (extension == ".pmill" || extension == ".cbor") && !kept.contains(stem)) ||
        (stem.starts_with(".perfmill-") && extension == ".tmp"))
      remove(entry.path(), ignored);
  }
}

}  // namespace perfmill
