// Filters. They judge each sample, whatever the sort keys are.
#pragma once

#include <string>

#include "core/profile/profile.h"

namespace perfmill {

struct Filters {
  // These hide samples, which still count in the total.
  std::vector<std::string> comms, dsos, symbols, cgroups;
  std::vector<int32_t> pids, tids;
  std::string symbol_substring;
  std::optional<int32_t> socket;
  bool only_with_parent = false;
  bool shows_guests = false;
  bool shows_host = true;

  // These discard samples.
  std::vector<int32_t> cpus;
  bool hide_unresolved = false;

  // Regular expressions.
  static constexpr std::string_view default_parent = "^sys_|^do_page_fault";
  std::string ignore_callees;
  std::string parent;

  void add_needs(Plan& plan) const;
};

struct Totals {
  uint64_t period = 0;
  uint64_t samples = 0;

  void add(const Totals& other) {
    add_checked(period, other.period);
    add_checked(samples, other.samples);
  }
};

// The rows of a profile that pass the filters.
class Selection {
 public:
  Selection(const Profile& profile, const Filters& filters);

  const Profile& profile() const { return profile_; }
  size_t size() const { return rows_.size(); }
  const Row& operator[](size_t index) const { return *rows_[index]; }
  // The innermost function that matches Filters::parent.
  StringId parent(size_t index) const { return parents_.empty() ? StringId::none : parents_[index]; }

  // Rows lie all over memory, so loops over them should announce the ones ahead.
  void prefetch_row(size_t index) const { prefetch_lines(rows_[index], profile_.plan.stacks ? 6 : 2); }

  // By event.
  std::vector<Totals> counted;
  std::vector<Totals> shown;
  uint64_t hidden_guest_samples = 0;

 private:
  const Profile& profile_;
  Buffer<const Row*> rows_;
  Buffer<StringId> parents_;
  RowStore rewritten_;
};

}  // namespace perfmill
