// perf report's tables.
#pragma once

#include "core/base/output.h"
#include "stages/views/call_graph.h"
#include "stages/views/columns.h"
#include "stages/views/data_writer.h"

namespace perfmill {

// As the user gave them.
struct ReportOptions {
  std::string sort;
  std::string fields;
  bool show_samples = false;
  bool show_period = false;
  bool show_cpu_utilization = false;
  std::optional<bool> children;
  std::optional<bool> branch_mode;
  bool memory_mode = false;
  std::optional<bool> group;
  size_t group_sort_index = 0;
  bool hierarchy = false;
  bool skip_empty = true;
  CallGraphOptions call_graph;
  bool is_call_graph_given = false;
  double percent_limit = 0;
  bool relative_percentages = false;
  bool quiet = false;
  bool show_header = false;
  Filters filters;
  TextStyle text_style;
  KeyStyle key_style;
};

// With the defaults that depend on the input filled in.
struct ReportQuery {
  ReportQuery(ReportOptions given, const InputTraits& traits);
  void add_needs(Plan& plan) const;

  ReportOptions options;
  SampleUnit unit = SampleUnit::sample;
  bool children = false;
  CallGraphOptions call_graph;
  std::vector<Column> columns;
  std::vector<Column> order;
  std::vector<const SortKey*> keys;
  // With Children, a function has samples that are not its own. So --symbol-filter then picks rows.
  std::string shown_substring;

 private:
  void choose_unit(const InputTraits& traits);
  void choose_columns(const InputTraits& traits);
  void check_keys(const InputTraits& traits);
};

// What the text and the data forms of a report share.
class Report {
 public:
  Report(const Profile& profile, const ReportQuery& query);

  const ReportQuery& query() const { return query_; }
  const Selection& rows() const { return rows_; }
  const Grouping& grouping() const { return grouping_; }
  // Each event's 100%.
  std::span<const Totals> totals() const { return totals_; }

  Grouping group_by(std::vector<const SortKey*> keys) const;
  bool has_no_wanted_symbol() const;
  Table table_of(std::vector<uint32_t> events) const;
  // Drops the lines under the percent limit and sorts the rest.
  void limit_and_sort(Table& table, std::span<const Column> order) const;

 private:
  bool has_shown_substring(const Entry& entry) const;

  const ReportQuery& query_;
  Selection rows_;
  Grouping grouping_;
  std::vector<Totals> totals_;
};

void write_report_text(const Report& report, Output& out);

void write_report_data(const Report& report, DataFormat format, Output& out);

// Writes a line for each entry, formatted on all threads. `graphs` has a line's tree while it is appended.
// A line with a long list of chains is appended once all before it are written, so it may write to `out`
// itself.
void write_lines_with_graphs(std::span<const Entry* const> entries, CallGraphs& graphs, Output& out,
                             absl::FunctionRef<void(size_t, std::string&)> append_line);

}  // namespace perfmill
