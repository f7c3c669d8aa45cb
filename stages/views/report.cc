#include "stages/views/report.h"

#include "core/base/text.h"

namespace perfmill {

Report::Report(const Profile& profile, const ReportQuery& query)
    : query_(query),
      rows_(profile, query.options.filters),
      grouping_(group_by(query.keys)),
      totals_(query.options.relative_percentages ? rows_.shown : rows_.counted) {
  if (!query.options.relative_percentages || query.shown_substring.empty()) return;
  for (uint32_t event = 0; event < totals_.size(); ++event) {
    Totals own;
    for (const Entry* entry : grouping_.entries_of(event))
      if (has_shown_substring(*entry)) own.add({entry->period, entry->samples});
    // Functions that only call others have nothing of their own to be a share of.
    if (own.samples > 0) totals_[event] = own;
  }
}

bool Report::has_shown_substring(const Entry& entry) const {
  return rows_.profile().text(rows_.profile().frame(entry.frame).symbol).contains(query_.shown_substring);
}

bool Report::has_no_wanted_symbol() const {
  return !query_.shown_substring.empty() && rows_.size() > 0 &&
         std::ranges::none_of(grouping_.entries(),
                              [&](const Entry* entry) { return has_shown_substring(*entry); });
}

Table Report::table_of(std::vector<uint32_t> events) const {
  Table table(grouping_, std::move(events));
  if (!query_.shown_substring.empty())
    table.keep_if([&](const Table::Line& line) { return has_shown_substring(line.any()); });
  return table;
}

Grouping Report::group_by(std::vector<const SortKey*> keys) const {
  const bool has_rare_sums = std::ranges::any_of(
      query_.columns, [](const Column& column) { return column.measure && column.measure->is_rare(); });
  return {rows_, std::move(keys), {query_.children, has_rare_sums, query_.options.key_style}};
}

void Report::limit_and_sort(Table& table, std::span<const Column> order) const {
  const size_t members = table.events().size();
  const size_t leading = query_.options.group_sort_index < members ? query_.options.group_sort_index : 0;
  const uint64_t whole = totals()[table.events().front()].period;
  if (const double limit = query_.options.percent_limit; limit > 0)
    table.keep_if([&](const Table::Line& line) {
      return percent_of(query_.children ? line[0].children : line[0].period, whole) >= limit;
    });

  std::vector<Table::Order> orders;
  for (const Column& column : order) {
    if (column.key) orders.push_back({column.key});
    const auto add_member = [&](size_t member) {
      orders.push_back({.number = [member, value = column.measure->value](const Table::Line& line) {
        return value(line[member]);
      }});
    };
    if (column.measure) add_member(leading);
    for (size_t member = 0; column.measure && member < members; ++member)
      if (member != leading) add_member(member);
  }
  table.sort(orders);
}

}  // namespace perfmill
