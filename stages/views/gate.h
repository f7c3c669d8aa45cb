// Did it get slower? docs/compare.md gives the rule and its reasons.
#pragma once

#include "core/stat/significance.h"
#include "stages/views/junit.h"
#include "stages/views/named_stacks.h"

namespace perfmill {

struct GateOptions {
  enum class Metric : uint8_t { period, share };

  double fail_above = 5;  // percent
  double confidence = 0.99;
  uint64_t min_samples = 100;
  std::vector<std::string> ignore;  // regular expressions
  Metric metric = Metric::period;
  std::string event;
  bool includes_kernel = false;

  void add_needs(Plan& plan) const;
  std::string_view metric_name() const { return metric == Metric::share ? "share" : "period"; }
  // Of both sides. With fewer, nothing could fail.
  size_t least_runs() const { return metric == Metric::share ? 3 : 2; }
};

struct FunctionVerdict {
  // Time has `moved` if no more of it came than inlining or splitting a function can have saved elsewhere.
  enum class Outcome : uint8_t { regressed, moved, too_noisy, passed };

  std::string name;
  Outcome outcome = Outcome::passed;
  Difference change;
  std::vector<std::string> call_path;  // that grew most, outermost first

  bool has_grown() const { return outcome <= Outcome::moved; }
};

struct GateResult {
  GateOptions options;
  std::string event;
  size_t old_runs = 0;
  size_t new_runs = 0;
  std::vector<FunctionVerdict> functions;  // regressions first, by their growth
  std::optional<Difference> overall;       // of the median function
  double usual_pace = 0;                   // what `overall` was in the median old night
  // As a part of a whole run. Only if the kernel is not judged, and surely grew by more than is allowed.
  std::optional<double> kernel_growth_percent;
  bool counts_nanoseconds = false;

  bool is_slower_overall() const { return overall && overall->excess() > 0; }
  // By noise alone.
  bool is_excused_overall() const {
    return overall && !is_slower_overall() && overall->growth() > overall->tolerated;
  }
  bool passed() const {
    return !is_slower_overall() &&
           !std::ranges::contains(functions, FunctionVerdict::Outcome::regressed, &FunctionVerdict::outcome);
  }
  // It passed, but only noise or a guess excuses its growth, as when a change lands between two runs.
  bool is_doubtful() const;
};

// Each run is the events of one `side`, and the old runs come first, in one night or more. Runs that are
// empty, damaged, unsymbolised or of different events are refused, so they never pass.
GateResult judge_runs(const Selection& rows, std::span<const std::string> run_names,
                      std::span<const Runs> old_nights, const GateOptions& options);

enum class GateFormat : uint8_t { text, json, markdown, junit };
std::string gate_report(const GateResult& result, GateFormat format);
std::vector<JunitCase> gate_cases(const GateResult& result, const std::string& group);

}  // namespace perfmill
