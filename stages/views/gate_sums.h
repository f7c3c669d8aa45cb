// What each function that the gate judges has in each run.
#pragma once

#include <deque>

#include "core/base/regex.h"
#include "stages/views/event_choice.h"
#include "stages/views/gate.h"
#include "stages/views/gate_owners.h"

namespace perfmill {

// Values are by run, in the unit of the gate's metric.
class GateSums {
 public:
  // Refuses runs with too few samples or names.
  GateSums(const Selection& rows, const ChosenEvent& event, std::span<const std::string> run_names,
           size_t old_runs, const GateOptions& options);

  const NamedStacks& stacks() const { return stacks_; }
  // By name, so that no sum depends on the order of a hash map.
  std::vector<StringId> functions() const;
  // The one that this row of the stacks counts for, if any.
  StringId function_of(size_t row) const;

  std::vector<SampledValue> values_of(StringId function) const { return values_of(functions_.at(function)); }
  // Of the functions that it answers for, since only one side has them.
  std::vector<SampledValue> borrowed_values_of(StringId function) const;
  bool has_vanished_part(StringId function) const { return with_vanished_part_.contains(function); }
  // Zeros if it is judged.
  std::vector<SampledValue> kernel_values() const { return values_of(kernel_); }
  std::vector<SampledValue> whole_values() const { return values_of(totals_); }
  std::vector<SampledValue> values_of(std::span<const Totals> sums) const;

 private:
  bool ignores(StringId name);
  SumsByRun sum_runs(const SampleOwners& owners, std::span<const std::string> run_names,
                     std::string_view event);
  void choose_functions(const SumsByRun& sums);
  // What one period of a run counts for.
  double unit_of(size_t run) const;

  const Profile& profile_;
  const GateOptions& options_;
  NamedStacks stacks_;
  StringId small_functions_;
  std::deque<Regex> ignored_;
  absl::flat_hash_map<StringId, bool> is_ignored_;
  Buffer<StringId> owners_;  // by row; none if it is not judged
  std::vector<Totals> totals_;
  std::vector<Totals> kernel_;
  absl::flat_hash_map<StringId, std::vector<Totals>> functions_;
  SumsByRun borrowed_;
  absl::flat_hash_set<StringId> with_vanished_part_;
};

}  // namespace perfmill
