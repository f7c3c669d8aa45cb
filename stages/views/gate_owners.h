#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "stages/views/named_stacks.h"

namespace perfmill {

// Of what is judged as one function.
inline constexpr std::string_view no_caller_label = "[functions on one side only]";
inline constexpr std::string_view small_functions_label = "[small functions]";

inline uint32_t run_of(const Profile& profile, const Row& row) { return profile.events[row.event].side; }

// By function and run. Sparse, since each run of a JIT may have names of its own.
using SumsByRun = absl::flat_hash_map<std::pair<StringId, uint32_t>, Totals>;

// Which function answers for a sample. One that a side lacks was renamed, inlined or added, so its caller
// does.
class SampleOwners {
 public:
  // A function with `min_samples` in a run is not missing from another by chance.
  SampleOwners(const NamedStacks& stacks, size_t runs, size_t old_runs, uint64_t min_samples);

  StringId owner_of(const Row& row) const;
  // It was heavy and in every old run, and next to nothing is left of it.
  bool has_vanished(StringId function) const { return vanished_.contains(function); }

 private:
  enum Side : uint8_t { on_old = 1, on_new = 2, on_both = 3 };

  void find_sides(size_t old_runs);
  void compare_own_samples(size_t runs, size_t old_runs, uint64_t min_samples);

  const NamedStacks& stacks_;
  const Profile& profile_;
  StringId no_caller_;
  std::vector<std::atomic<uint8_t>> sides_;  // by name
  absl::flat_hash_set<StringId> vanished_;
};

}  // namespace perfmill
