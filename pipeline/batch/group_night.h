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
  GroupNight(const JobGroup& group, const GroupItems& items, Work& work, Steps& steps, Run& run)
      : group_(group), items_(items), work_(work), steps_(steps), run_(run), outcome_{.name = group.name} {}

  // Judges the inputs, and stores them in `history_folder` unless that is empty.
  GroupOutcome finish(const Path& history_folder, const std::string& night, bool is_accepted);

  // After finish(): the baseline and tonight, or neither.
  using DiffSides = std::pair<std::optional<StoredFile>, std::optional<StoredFile>>;
  DiffSides diff_sides(const Plan& plan);

 private:
  std::optional<Night::Run> run_of(size_t item);
  StoredFile merged(const std::vector<StoredFile>& runs, const Plan& plan);
  std::string pin_in_force();
  void find_baseline(std::vector<std::string>& sources);
  GateOutcome gate(const GateOptions& options);
  void judge();
  void explain_error();
  void set_error(std::string_view reason);
  void warn(std::string message);
  void announce();
  void store();

  const JobGroup& group_;
  const GroupItems items_;
  Work& work_;
  Steps& steps_;
  Run& run_;
  History history_{{}};
  Night tonight_;
  GroupOutcome outcome_;
  BaselineRuns baseline_;
  bool completes_failed_night_ = false;
};

}  // namespace perfmill
