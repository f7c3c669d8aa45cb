// Something named with -i. Its kind is told by its content.
#pragma once

#include <variant>

#include "core/profile/stored_profile.h"
#include "pipeline/file_kind.h"
#include "stages/recording.h"

namespace perfmill {

// Any other file. Only `stat` can make sense of it.
struct TextInput {
  std::shared_ptr<const MappedFile> file;
  int64_t modified = 0;
};

class Input {
 public:
  using Content = std::variant<Recording, StoredProfile, TextInput>;

  // "-" is standard input. Nothing is read yet.
  explicit Input(const Path& path) : Input(path, path == "-" ? "standard input" : path) {}
  Input(Path path, std::string name) : path_(std::move(path)), name_(std::move(name)) {}

  const Path& path() const { return path_; }
  const std::string& name() const { return name_; }
  // On disk. 0 if that is not known.
  uint64_t size() const;

  // Opens the input if need be.
  Content& content();
  // Unpacked, and valid until close(). Empty for a recording that comes through a pipe.
  Bytes bytes();
  InputTraits traits();
  struct StoredPlan {
    Plan plan;
    bool has_rows;
  };
  // What it keeps, if it is a stored profile. Only a pipe stays open, and no recording is unpacked for this.
  std::optional<StoredPlan> stored_plan();
  // Frees what content() holds.
  void close();
  // Unlike a pipe.
  bool can_be_reopened() const;

  // Runs `work`, and puts the input's name before any error that does not name a file itself.
  void naming_errors(absl::FunctionRef<void()> work) const;

 private:
  Content open(File file);
  Content open_mapped(const File& file, int64_t modified);
  Content open_archive(ByteSource& source, int64_t modified);

  Path path_;
  std::string name_;
  std::optional<Content> content_;
  std::shared_ptr<const MappedFile> mapped_;
  bool is_unpacked_ = false;
};

std::vector<std::string> names_of(std::span<const Input> inputs);

}  // namespace perfmill
