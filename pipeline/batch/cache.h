// Results under the hash of all that they depend on. Each appears whole or not at all, so a
// killed run, or two tasks that do the same work, leave nothing wrong behind.
#pragma once

#include <absl/functional/function_ref.h>

#include <mutex>
#include <set>

#include "pipeline/batch/digest.h"

namespace perfmill {

// Safe to use from several threads.
class Cache {
 public:
  explicit Cache(Path folder) : folder_(std::move(folder)) {}

  Path path(const std::string& key, std::string_view extension);
  Json load(const std::string& key) { return load_value(path(key, ".cbor")); }
  void store(const std::string& key, const Json& value) { store_value(path(key, ".cbor"), value); }
  Json remember(const Json& dependencies, absl::FunctionRef<Json()> compute);

  // Removes the entries that this object was not asked for.
  void remove_unused() const;

 private:
  Path folder_;
  std::mutex mutex_;
  std::set<std::string> used_;
};

// Removes what a killed writer left in `folder`, and the files named by a digest that are not `kept`.
void tidy_folder(const Path& folder, const std::set<std::string>& kept);

}  // namespace perfmill
