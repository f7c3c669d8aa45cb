// A group's past nights: HISTORY/GROUP/NIGHT/night.json, with a stored profile for each run.
// A night exists once its night.json does, and that is written last.
#pragma once

#include "pipeline/batch/work.h"

namespace perfmill {

struct Night {
  static constexpr int format_version = 1;

  struct Source {
    std::string run;
    uint64_t named_samples = 0;
  };

  std::string name;
  uint64_t sequence = 0;  // the order in which nights were first stored
  bool passed = false;
  bool accepted = false;                  // the baseline starts again here
  std::string pin;                        // that was in force, so that a new pin outranks an old acceptance
  std::vector<std::string> runs;          // digests
  std::vector<std::string> damaged;       // runs that no baseline uses
  std::map<std::string, Source> sources;  // by a digest of the recording's name, date and size
  std::string event;
  uint64_t period = 0;
  std::map<std::string, uint64_t> functions;  // the Self periods of the heaviest
};

class History {
 public:
  // Without a folder, it has no nights and stores none.
  explicit History(Path folder);

  // Tonight as it was stored before, or else new.
  Night night_called(const std::string& name) const;
  bool has_nights_after(const Night& night) const {
    return !nights_.empty() && nights_.back().sequence > night.sequence;
  }
  // Oldest first.
  std::vector<Night> before(const Night& tonight) const;
  // With `skips_overlap`, not nights that share a run with a later one: those are earlier tries of it.
  std::vector<Night> baseline_for(const Night& tonight, const Baseline& baseline, bool skips_overlap) const;
  std::vector<StoredFile> runs_of(const Night& night) const;
  Path path_of(const Night& night, const std::string& run) const {
    return folder_ / night.name / (run + ".pmill");
  }

  void store(const Night& night, std::span<const StoredFile> runs) const;

 private:
  Path folder_;
  std::vector<Night> nights_;
};

}  // namespace perfmill
