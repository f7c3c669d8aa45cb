#include "pipeline/batch/file_patterns.h"

#include <glob.h>

#include <span>
#include <vector>

namespace perfmill {
namespace {

std::string escaped_for_glob(std::string_view text) {
  std::string escaped;
  for (const char character : text)
    escaped.append(std::string_view("*?[]{}\\").contains(character) ? 1 : 0, '\\') += character;
  return escaped;
}

std::vector<Path> expand(const std::string& pattern) {
  std::vector<Path> paths;
  glob_t found{};
  if (glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) == 0)
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc))
      paths.push_back(Path(path).lexically_normal());
  globfree(&found);
  return paths;
}

// Every file system has a lost+found that only root may read.
void add_if_closed(const Path& folder, int permissions, std::set<Path>& matches) {
  if (is_denied(folder, permissions) && folder.filename() != "lost+found") matches.insert(folder);
}

// Such as another user's .Trash.
bool is_hidden_and_closed(const Path& folder) {
  return folder.filename().native().starts_with('.') && is_denied(folder, R_OK | X_OK);
}

// glob() passes over them in silence, and its callback has nowhere to note them.
void add_closed_folders(const std::string& pattern, std::set<Path>& matches) {
  for (size_t slash = pattern.rfind('/', pattern.find_first_of("*?[{")); slash != std::string::npos;
       slash = pattern.find('/', slash + 1)) {
    const bool is_listed = pattern.find_first_of("*?[", slash) < pattern.find('/', slash + 1);
    for (const Path& folder : expand(pattern.substr(0, slash + 1)))
      add_if_closed(folder.parent_path(), is_listed ? R_OK | X_OK : X_OK, matches);
  }
}

void add_matches(const std::string& pattern, std::set<Path>& matches) {
  const size_t stars = pattern.find("/**/");
  if (stars == std::string::npos) {
    add_closed_folders(pattern, matches);
    matches.insert_range(expand(pattern));
    return;
  }
  const auto search = [&](const Path& folder) {
    add_if_closed(folder, R_OK | X_OK, matches);
    add_matches(escaped_for_glob(folder.native()) + pattern.substr(stars + 3), matches);
  };
  add_closed_folders(pattern.substr(0, stars + 1), matches);
  for (const Path& root : expand(pattern.substr(0, stars + 1))) {
    search(root.parent_path());
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             root, std::filesystem::directory_options::skip_permission_denied))
      if (std::error_code ignored; entry.is_directory(ignored) && !is_hidden_and_closed(entry)) search(entry);
  }
}

}  // namespace

std::set<Path> paths_matching(const std::string& pattern, const Path& base) {
  std::set<Path> matches;
  if (!pattern.empty())
    add_matches(pattern.starts_with('/') ? pattern : escaped_for_glob(base.native()) + '/' + pattern,
                matches);
  return matches;
}

}  // namespace perfmill
