// perf report's tables.
#pragma once

#include "core/base/output.h"
#include "stages/views/call_graph.h"
#include "stages/views/data_writer.h"
#include "stages/views/report_query.h"

namespace perfmill {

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

}  // namespace perfmill
