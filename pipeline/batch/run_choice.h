// Which of a group's inputs a night judges, and by which profiles. docs/batch.md has the rules.
#pragma once

#include "pipeline/batch/history.h"

namespace perfmill {

struct GroupInput {
  std::string name;
  std::optional<Night::Run> run;  // nothing if it could not be read
};

struct RunChoice {
  std::vector<Night::Run> runs;
  bool completes_failed_night = false;
  std::vector<std::string> warnings;
};

// `earlier_try` is tonight, as History::night_called() gives it.
RunChoice choose_runs(std::string_view group, std::span<const GroupInput> inputs, const Night& earlier_try,
                      const History& history);

}  // namespace perfmill
