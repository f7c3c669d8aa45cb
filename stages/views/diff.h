// perf diff: the Self periods of several inputs, side by side.
#pragma once

#include "core/base/output.h"
#include "stages/views/columns.h"
#include "stages/views/data_writer.h"
#include "stages/views/diff_events.h"

namespace perfmill {

struct DiffOptions {
  enum class Method : uint8_t { delta_abs, delta, ratio, wdiff };

  Method method = Method::delta_abs;
  int64_t baseline_weight = 1;
  int64_t other_weight = 1;
  std::string sort = "dso,symbol";
  size_t order = 1;  // the input whose result sorts the rows
  bool baseline_only = false;
  bool per_recording = false;  // shares are the same either way
  bool show_periods = false;
  bool show_formula = false;
  bool relative_percentages = false;
  bool quiet = false;
  TextStyle text_style;
  Filters filters;

  // "delta", "delta-abs", "ratio" or "wdiff:W1,W2".
  void parse_method(std::string_view text);
  static std::vector<std::string> method_examples();
  bool compares_shares() const { return method == Method::delta || method == Method::delta_abs; }
  void add_needs(Plan& plan) const;
  bool sorts_by_parent() const;
};

// Text if `format` is nothing.
void write_diff(const Selection& rows, std::span<const std::vector<uint32_t>> paired_events,
                std::span<const std::string> names, const DiffOptions& options,
                std::optional<DataFormat> format, Output& out);

}  // namespace perfmill
