// One group's part of a night: its runs, their baseline, the gate's verdict, and the night in its history.
#pragma once

#include "pipeline/batch/history.h"
#include "pipeline/batch/steps.h"

namespace perfmill {

// Where a group's inputs and pinned files are in the work list.
struct GroupItems {
  ItemRange inputs;
  ItemRange pinned;
};

class GroupNight {
 public:
  GroupNight(const Job& job, const JobGroup& group, const std::string& night, Work& work, Steps& steps,
             Run& run);

  // Judges the inputs, and stores them in the history. `merged` is all of them, if any could be read.
  GroupOutcome finish(const GroupItems& items, const std::optional<StoredFile>& merged, bool is_accepted);
  const std::vector<StoredFile>& baseline() const { return baseline_; }

 private:
  std::optional<StoredFile> run_of(size_t item);
  void add_run(size_t item);
  void keep_better_names(StoredFile& run, const ItemResult& result);
  void find_baseline(ItemRange pinned, std::vector<std::string>& sources);
  std::vector<StoredFile> runs_to_judge();
  void judge(ItemRange pinned);

  const Job& job_;
  const JobGroup& group_;
  Work& work_;
  Steps& steps_;
  Run& run_;
  const History history_;
  const Night earlier_try_;
  Night tonight_;
  GroupOutcome outcome_;
  std::vector<StoredFile> runs_;
  // A damaged run is too short, so it would hide a regression or make a later night look like one.
  std::vector<StoredFile> whole_runs_;
  std::vector<StoredFile> baseline_;
  bool has_lost_names_ = false;
};

}  // namespace perfmill
