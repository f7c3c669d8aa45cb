#pragma once

#include <toml++/toml.h>

#include <set>

#include "pipeline/batch/job.h"

namespace perfmill {

struct JobSource {
  Path file;
  Labels variables;
  Labels defaults;
  std::set<std::string> used;  // the names that were expanded
};

// One table of a job file. It expands ${VARIABLES}, and puts the file and line before any error.
class JobTable {
 public:
  JobTable(JobSource& source, const toml::table& table) : source_(source), table_(table) {}

  bool has(std::string_view key) const { return table_.contains(key); }
  std::optional<std::string> text(std::string_view key);
  std::string required_text(std::string_view key);
  // In decimal, for an option to check.
  std::optional<std::string> number(std::string_view key);
  size_t count(std::string_view key, size_t otherwise, size_t least);
  bool truth(std::string_view key, bool otherwise);
  // Calls `use` for a string, or for each of an array of them.
  void each_text(std::string_view key, const std::function<void(const std::string&)>& use);
  std::vector<std::string> texts(std::string_view key);
  Labels text_table(std::string_view key);

  void table(std::string_view key, const std::function<void(JobTable&)>& read);
  void each_table(std::string_view key, const std::function<void(JobTable&)>& read);
  // Refuses the first key that is not among these. Called early, it reports a typo as a typo.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  // These blame an error on the line of `key`, or on the table if that is absent.
  void checking(std::string_view key, const std::function<void()>& work) const {
    blaming(place_of(key), work);
  }
  template <class... Args>
  [[noreturn]] void fail_on(std::string_view key, fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(place_of(key), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  const toml::source_region& place_of(std::string_view key) const;
  void blaming(const toml::source_region& place, const std::function<void()>& work) const;
  [[noreturn]] void fail_at(const toml::source_region& place, std::string_view message) const;
  std::string text_of(const toml::node& node, std::string_view key) const;

  JobSource& source_;
  const toml::table& table_;
};

}  // namespace perfmill
