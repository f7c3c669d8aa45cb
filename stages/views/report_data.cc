// A report as JSON or CSV. docs/formats.md lists the fields.
#include "stages/views/call_graph_text.h"
#include "stages/views/lines_with_graphs.h"
#include "stages/views/report.h"

namespace perfmill {
namespace {

void fill_report_row(DataRow& row, const Report& report, DataFormat format, const Entry& entry,
                     const KeyInput& input) {
  const ReportQuery& query = report.query();
  if (format == DataFormat::csv) {
    const std::vector<EventInfo>& events = input.profile.events;
    row.text("event", events.empty() ? "" : events[entry.event].unique_name());
    row.integer("event_period", events.empty() ? 0 : report.totals()[entry.event].period);
  }
  row.integer("period", entry.period);
  row.integer("samples", entry.samples);
  if (query.children || query.has_children_column) row.integer("children_period", entry.children);
  for (const auto& [key, measure] : query.columns) {
    if (!measure || !measure->is_rare()) continue;
    const uint64_t value = measure->value(entry);
    if (measure->shown == Measure::Shown::average) {
      row.number(measure->field, average_text(value));
    } else {
      row.integer(measure->field, value);
    }
  }
  add_key_fields(row, query.keys, input);
}

std::string report_heading(const Report& report) {
  return csv_heading([&](DataRow& row) {
    with_blank_row(report.rows().profile(),
                   [&](const KeyInput& blank) { fill_report_row(row, report, DataFormat::csv, {}, blank); });
  });
}

std::string inputs_json(const Profile& profile) {
  std::string text = "[";
  for (const InputInfo& input : profile.inputs) {
    std::string labels = "{";
    for (const auto& [key, value] : input.labels) {
      append_json(labels += labels.size() > 1 ? "," : "", key);
      append_json(labels += ':', value);
    }
    append_data_row(text, DataFormat::json, &input == profile.inputs.data(), [&](DataRow& row) {
      row.text("name", input.name);
      row.text("host", input.hostname);
      row.text("cpu_model", input.cpu_model);
      row.integer("date", input.date);
      row.json("labels", labels + '}');
      row.json("damage", json_array(input.damage));
    });
  }
  return text + ']';
}

std::string json_event_opening(const Report& report, uint32_t event, bool is_first) {
  const EventInfo& info = report.rows().profile().events[event];
  std::string text = is_first ? "\n{" : ",\n{";
  DataRow row(text, DataFormat::json);
  row.text("name", info.unique_name());
  row.integer("period", report.totals()[event].period);
  row.integer("samples", report.totals()[event].samples);
  row.integer("lost_samples", info.lost_samples);
  return text + R"(,"rows":[)";
}

}  // namespace

void write_report_data(const Report& report, DataFormat format, Output& out) {
  const ReportQuery& query = report.query();
  const Profile& profile = report.rows().profile();
  const bool is_json = format == DataFormat::json;
  CallGraphs graphs(report.grouping(), query.options.call_graph, report.totals(), query.options.key_style);
  out.write(is_json ? fmt::format(R"({{"inputs":{},"events":[)", inputs_json(profile))
                    : report_heading(report));
  bool is_first_event = true;
  for (uint32_t event = 0; event < profile.events.size(); ++event) {
    if (report.totals()[event].samples == 0 && query.options.skip_empty) continue;
    if (is_json) out.write(json_event_opening(report, event, std::exchange(is_first_event, false)));
    Table table = report.table_of({event});
    report.limit_and_sort(table, query.order);
    const auto entries = tabulate<const Entry*>(table.size(), [&](size_t line) { return &table[line][0]; });
    write_lines_with_graphs(entries, graphs, out, [&](size_t line, std::string& text, Output* direct) {
      table.prefetch_after(line);
      append_data_row(text, format, line == 0, [&](DataRow& row) {
        fill_report_row(row, report, format, *entries[line], report.grouping().input(*entries[line]));
        if (const CallNode* tree = graphs.tree(line))
          append_call_graph_json(text += R"(,"call_graph":)", graphs, *entries[line], *tree, direct);
      });
    });
    if (is_json) out.write("]}");
  }
  if (is_json) out.write("]}\n");
}

}  // namespace perfmill
