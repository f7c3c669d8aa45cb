// What a report is asked for, and which keys and columns that comes to.
#pragma once

#include "stages/views/call_graph_options.h"
#include "stages/views/columns.h"

namespace perfmill {

// What --sort or --fields names. With a leading "+" it adds to the default.
struct ColumnList {
  static ColumnList parse(const std::string& text);

  std::vector<Column> columns;
  bool adds_to_default = false;

  bool replaces_default() const { return !columns.empty() && !adds_to_default; }
};

struct ReportOptions {
  ColumnList sort;
  ColumnList fields;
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

  bool asks_for_graphs() const {
    return is_call_graph_given && call_graph.style != CallGraphOptions::Style::none;
  }
  bool starts_with_symbol() const {
    const SortKey* first = sort.replaces_default() ? sort.columns.front().key : nullptr;
    return first && first->name.starts_with("sym");
  }
};

// With the defaults that depend on the input filled in.
struct ReportQuery {
  ReportQuery(ReportOptions given, const InputTraits& traits);
  void add_needs(Plan& plan) const;

  ReportOptions options;
  SampleUnit unit = SampleUnit::sample;
  bool children = false;
  bool has_children_column = false;  // which -F can ask for without stacks
  std::vector<Column> columns;
  std::vector<Column> order;
  std::vector<const SortKey*> keys;
  // With Children, a function has samples that are not its own. So --symbol-filter then picks rows.
  std::string shown_substring;

 private:
  void choose_unit(const InputTraits& traits);
  void choose_columns(const InputTraits& traits);
  void check_keys(const InputTraits& traits) const;
};

}  // namespace perfmill
