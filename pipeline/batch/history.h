// A group's past nights: HISTORY/GROUP/NIGHT/night.json, with a stored profile for each run.
// A night exists once its night.json does, and that is written last.
#pragma once

#include <ranges>

#include "pipeline/batch/work.h"

namespace perfmill {

struct Night {
  static constexpr int format_version = 1;
  static constexpr std::string_view file_name = "night.json";

  struct Run {
    StoredFile file;
    std::string recording;  // as ItemResult has it
    uint64_t named_samples = 0;
    bool is_damaged = false;
  };

  std::string name;
  uint64_t sequence = 0;  // the order in which nights were first stored
  bool passed = false;
  bool accepted = false;  // the baseline starts again here
  std::string pin;        // that was in force, so that a new pin outranks an old acceptance
  std::vector<Run> runs;
  std::string event;
  uint64_t period = 0;
  std::map<std::string, uint64_t> functions;  // the Self periods of the heaviest

  std::set<std::string> recordings() const;
  // A damaged run is too short, so it would hide a regression or make a later night look like one.
  auto whole_runs() const { return runs | std::views::filter(std::not_fn(&Run::is_damaged)); }
};

class History {
 public:
  // Without a folder, it has no nights and stores none.
  explicit History(Path folder);

  bool is_kept() const { return !folder_.empty(); }
  // Tonight as it was stored before, or else new.
  Night night_called(const std::string& name) const;
  bool has_nights_after(const Night& night) const {
    return !nights_.empty() && nights_.back().sequence > night.sequence;
  }
  // By sequence, from `first` to before `end`.
  bool has_acceptance_between(uint64_t first, uint64_t end) const;
  // The first night that had this run's recording, if any did.
  const Night* first_with(const Night::Run& run) const;
  // The whole run of the same recording that has the most named samples, and of those the latest. May be
  // null.
  const Night::Run* best_profile_of(const Night::Run& run) const;
  // The last nights that had tonight's event, ending with tonight.
  std::vector<Night> trend_to(const Night& tonight) const;
  // Oldest first, with only the runs that count, and each recording in one night.
  std::vector<Night> baseline_for(const Night& tonight, const Baseline& baseline) const;

  void store(const Night& night) const;

 private:
  // Oldest first.
  std::span<const Night> before(const Night& tonight) const;
  std::vector<Night> last_that_passed(const Night& tonight, size_t count, std::set<std::string> known) const;
  std::vector<Night> pinned_baseline(const Night& tonight, const Baseline& baseline) const;

  Path folder_;
  std::vector<Night> nights_;
  std::map<std::string, size_t> first_nights_;       // by recording
  std::map<std::string, Night::Run> best_profiles_;  // by recording
};

}  // namespace perfmill
