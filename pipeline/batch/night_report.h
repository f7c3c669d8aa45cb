// What a night's work came to, and the three files that say so.
#pragma once

#include "pipeline/batch/history.h"

namespace perfmill {

struct ViewOutcome {
  std::string file;   // in the output folder
  std::string error;  // if it could not be written
  bool is_skipped = false;
};

struct GateOutcome {
  enum class Verdict : uint8_t { not_gated, no_baseline, passed, accepted, in_doubt, regressed, error };

  Verdict verdict = Verdict::not_gated;
  std::vector<std::string> baseline;  // nights, or pinned files
  std::string text;
  Json details;
  std::vector<JunitCase> cases;
  bool has_kernel_grown = false;  // which its text then says
};

std::string_view verdict_name(GateOutcome::Verdict verdict);

struct GroupOutcome {
  std::string name;
  std::vector<std::pair<std::string, ItemResult>> inputs;
  std::vector<std::string> warnings;  // on which runs are judged
  GateOutcome gate;
  std::vector<ViewOutcome> views;
  std::vector<Night> nights;  // ending with tonight, unless the history is unreadable
};

struct NightOutcome {
  std::string job;
  std::string night;
  int exit_status = 0;
  std::vector<GroupOutcome> groups;
  std::vector<ViewOutcome> views;
};

std::string manifest_json(const NightOutcome& night);
std::string night_junit(const NightOutcome& night);
std::string index_html(const NightOutcome& night);

}  // namespace perfmill
