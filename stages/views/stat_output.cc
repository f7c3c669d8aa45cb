// A stat table in perf stat's three forms, and in perfmill's two for programs.
#include "stages/views/stat_table.h"

namespace perfmill {
namespace {

using Kind = StatFormat::Kind;

// One event of one group.
struct StatRow {
  const StatPart& part;
  const StatGroup& group;
  const EventInfo& event;
  const StatCell& cell;
  std::vector<Metric> metrics;

  bool is_counted() const { return cell.state == StatCell::State::counted; }
  double percent_running() const {
    return cell.running == cell.enabled ? 100 : percent_of(cell.running, cell.enabled);
  }
  bool is_weak(const Metric& metric) const {
    return std::min(cell.samples.value_or(enough_samples),
                    metric.partner ? group.cells[*metric.partner].samples.value_or(enough_samples)
                                   : enough_samples) < enough_samples;
  }
  bool has_weak_metric() const {
    return std::ranges::any_of(metrics, [&](const Metric& metric) { return is_weak(metric); });
  }
  std::string value(int decimals) const {
    if (!is_counted())
      return cell.state == StatCell::State::not_counted ? "<not counted>" : "<not supported>";
    if (event.scale != 1)
      return fmt::format("{:.{}f}", static_cast<double>(cell.count) * event.scale, decimals);
    return fmt::format("{:.{}f}", cell.count, decimals);
  }
  std::string value() const { return value(std::floor(event.scale) == event.scale ? 0 : 2); }
};

class StatWriter {
 public:
  StatWriter(const StatTable& table, const StatFormat& format)
      : table_(table), format_(format), rules_(table.events, table.shown_events) {
    for (const uint32_t index : table.shown_events) {
      const EventInfo& event = table.events[index];
      unit_width_ = std::max(unit_width_, event.unit.size());
      cgroup_width_ = std::max(cgroup_width_, event.cgroup.size());
    }
  }

  void write(Output& out) const {
    if (format_.kind == Kind::json) out.write(fmt::format(R"({{"runs":{},"counts":[)", table_.run_count));
    if (format_.kind == Kind::text) out.write(heading());
    if (format_.kind == Kind::csv) out.write(field_names());
    produce_in_order(
        table_.part_count, [&](size_t index, std::string& text) { append_part(text, index); },
        [&](std::string_view text) { out.write(text); });
    if (format_.kind == Kind::json) out.write("]}\n");
  }

 private:
  bool has_members() const { return is_over_sets_of_cpus(table_.aggregation); }
  std::string_view aggregate_name() const {
    return std::array{"", "socket", "die", "core", "node", "cpu", "thread", ""}[raw(table_.aggregation)];
  }

  std::string heading() const {
    if (table_.has_intervals)
      return fmt::format("#           time {:<8}{}     counts unit events\n", aggregate_name(),
                         has_members() ? "cpus" : "");
    return fmt::format("\n Performance counter stats for '{}'{}:\n\n", printable(table_.title),
                       table_.run_count > 1 ? fmt::format(" ({} runs)", table_.run_count) : "");
  }

  std::string field_names() const {
    const StatGroup group{.add_fields = [&](DataSink& sink) { table_.add_blank_fields(sink); }};
    return csv_heading([&](DataRow& data) { fill(data, {StatPart{}, group, EventInfo{}, StatCell{}}); });
  }

  void append_part(std::string& text, size_t index) const {
    const StatPart part = table_.part(index);
    bool is_first = index == 0;
    const auto append = [&](const StatGroup& group, uint32_t event) {
      const auto count_of = [&](size_t run, uint32_t other) { return group.cells[other].by_run[run]; };
      append_row(text,
                 {part, group, table_.events[event], group.cells[event],
                  rules_.of(event, count_of, group.elapsed_by_run)},
                 std::exchange(is_first, false));
    };
    // As perf does, it lists CPUs and threads under each event, but events under each set of CPUs.
    if (table_.aggregation == Aggregation::cpu || table_.aggregation == Aggregation::thread) {
      for (const uint32_t event : table_.shown_events) {
        const auto has_event = [&](const StatGroup& group) {
          return group.cells[event].state != StatCell::State::not_supported;
        };
        // A core type's or a package's events are not for every CPU.
        const bool is_anywhere = std::ranges::any_of(part.groups, has_event);
        for (const StatGroup& group : part.groups)
          if (!is_anywhere || has_event(group)) append(group, event);
      }
    } else {
      for (const StatGroup& group : part.groups) {
        const bool has_title = format_.kind == Kind::text && table_.is_sampled && !group.label.empty();
        if (has_title) append_format(text, "{} {}:\n", is_first ? "" : "\n", printable(group.label));
        for (const uint32_t event : table_.shown_events) append(group, event);
      }
    }
    if (format_.kind == Kind::text && !table_.has_intervals &&
        (!table_.is_sampled || index + 1 == table_.part_count))
      append_footer(text, part);
  }

  bool knows_elapsed(const StatPart& part) const { return part.elapsed > 0 && table_.is_elapsed_exact; }

  void append_footer(std::string& text, const StatPart& part) const {
    text += '\n';
    if (!knows_elapsed(part)) return;
    if (!part.elapsed_error)
      return append_format(text, " {:17.9f} seconds time elapsed\n\n", part.elapsed / 1e9);
    const int decimals =
        *part.elapsed_error > 0
            ? std::clamp(static_cast<int>(std::ceil(-std::log10(*part.elapsed_error / 1e9))) + 2, 0, 9)
            : 9;
    append_format(text, " {0:17.{3}f} +- {1:.{3}f} seconds time elapsed  ( +-{2:6.2f}% )\n\n",
                  part.elapsed / 1e9, *part.elapsed_error / 1e9, 100 * *part.elapsed_error / part.elapsed,
                  decimals);
  }

  void append_row(std::string& text, const StatRow& row, bool is_first) const {
    switch (format_.kind) {
      case Kind::text: return append_text(text, row);
      case Kind::perf_separated: return append_separated(text, row);
      case Kind::perf_json: return append_perf_json(text, row);
      case Kind::json:
        return append_data_row(text, DataFormat::json, is_first, [&](DataRow& data) { fill(data, row); });
      case Kind::csv:
        return append_data_row(text, DataFormat::csv, is_first, [&](DataRow& data) { fill(data, row); });
    }
  }

  std::string text_prefix(const StatRow& row) const {
    std::string prefix =
        table_.has_intervals ? fmt::format("{:>16} ", seconds_text(row.part.interval_end, true)) : "";
    const std::string label = printable(row.group.label);
    switch (table_.aggregation) {
      case Aggregation::core: return prefix + fmt::format("{:<15} {:4} ", label, row.cell.members);
      case Aggregation::die: return prefix + fmt::format("{:<12} {:4} ", label, row.cell.members);
      case Aggregation::socket:
      case Aggregation::node: return prefix + fmt::format("{:<6} {:4} ", label, row.cell.members);
      case Aggregation::cpu: return prefix + fmt::format("{:<11}", label);
      case Aggregation::thread:
        if (label.empty()) return prefix;
        return prefix + fmt::format("{:>16}-{:<8}", printable(row.group.comm), raw(row.group.aggregate.tid));
      default: return prefix;
    }
  }

  static std::string metric_text(const StatRow& row, size_t index) {
    constexpr size_t width = 35;
    if (index >= row.metrics.size()) return std::string(width, ' ');
    const Metric& metric = row.metrics[index];
    const std::string number = fmt::format(
        "{:.{}f}{}", metric.value, metric.decimals(),
        metric.form == Metric::Form::percent ? "%" : (metric.form == Metric::Form::two_decimals ? " " : ""));
    return fmt::format(
        "{:<{}}", fmt::format(" #{}{:>8} {}", row.is_weak(metric) ? '~' : ' ', number, metric.label), width);
  }

  void append_text(std::string& text, const StatRow& row) const {
    const std::string prefix = text_prefix(row);
    std::string left = fmt::format("{:>18} {:<{}} {:<32}", row.value(), printable(row.event.unit),
                                   unit_width_, printable(row.event.name));
    if (cgroup_width_ > 0) append_format(left, " {:<{}}", printable(row.event.cgroup), cgroup_width_);
    text.append(prefix).append(left).append(metric_text(row, 0));
    for (size_t index = 1; index < row.metrics.size(); ++index)
      text.append("\n").append(prefix).append(left.size(), ' ').append(metric_text(row, index));
    if (row.cell.spread.value_or(0) > 0) append_format(text, "  ( +-{:6.2f}% )", row.cell.spread.value_or(0));
    if (row.cell.running != row.cell.enabled) append_format(text, "  ({:.2f}%)", row.percent_running());
    if (row.cell.samples)
      append_format(text, "  ({} samples{})", *row.cell.samples,
                    row.has_weak_metric() ? "; too few for this ratio" : "");
    text += '\n';
  }

  // perf quotes nothing here, so a name is made to fit.
  std::string separated_name(std::string_view name, bool may_hold_separator) const {
    std::string safe = printable(name);
    if (!may_hold_separator) std::ranges::replace(safe, format_.separator.front(), '_');
    return safe.find_first_of("=+-@\"") == 0 ? '\'' + safe : safe;
  }

  void append_separated(std::string& text, const StatRow& row) const {
    std::vector<std::string> prefix;
    if (table_.has_intervals) prefix.push_back(seconds_text(row.part.interval_end, true));
    if (!row.group.label.empty()) prefix.push_back(separated_name(row.group.label, has_members()));
    if (has_members()) prefix.push_back(fmt::to_string(row.cell.members));
    std::vector<std::string> fields = prefix;
    fields.insert(fields.end(),
                  {row.value(), separated_name(row.event.unit, false), separated_name(row.event.name, true)});
    if (cgroup_width_ > 0) fields.push_back(separated_name(row.event.cgroup, false));
    if (table_.run_count > 1) fields.push_back(fmt::format("{:.2f}%", row.cell.spread.value_or(0)));
    fields.insert(fields.end(),
                  {fmt::to_string(row.cell.running), fmt::format("{:.2f}", row.percent_running())});
    const size_t width = fields.size();
    if (row.metrics.empty())
      append_format(text, "{0}{1}{1}\n", fmt::join(fields, format_.separator), format_.separator);
    for (const Metric& metric : row.metrics) {
      fields.insert(fields.end(),
                    {fmt::format("{:.{}f}", metric.value, metric.decimals()), std::string(metric.label)});
      append_format(text, "{}\n", fmt::join(fields, format_.separator));
      fields = prefix;
      fields.resize(width);
    }
  }

  void append_perf_json(std::string& text, const StatRow& row) const {
    const auto add_text = [](std::string& line, std::string_view name, std::string_view value) {
      append_format(line, R"("{}" : )", name);
      append_json(line, value);
      line += ", ";
    };
    std::string prefix = "{";
    if (table_.has_intervals)
      append_format(prefix, R"("interval" : {}, )", seconds_text(row.part.interval_end, true));
    if (!row.group.label.empty())
      add_text(
          prefix, table_.is_sampled ? "group" : aggregate_name(),
          table_.aggregation == Aggregation::cpu ? fmt::to_string(row.group.aggregate.cpu) : row.group.label);
    if (has_members()) append_format(prefix, R"("aggregate-number" : {}, )", row.cell.members);
    text += prefix;
    add_text(text, "counter-value", row.value(6));
    add_text(text, "unit", row.event.unit);
    add_text(text, "event", row.event.name);
    if (cgroup_width_ > 0) add_text(text, "cgroup", row.event.cgroup);
    if (table_.run_count > 1) append_format(text, R"("variance" : {:.2f}, )", row.cell.spread.value_or(0));
    if (row.cell.samples) append_format(text, R"("samples" : {}, )", *row.cell.samples);
    append_format(text, R"("event-runtime" : {}, "pcnt-running" : {:.2f}, )", row.cell.running,
                  row.percent_running());
    for (size_t index = 0; index < std::max<size_t>(row.metrics.size(), 1); ++index) {
      const Metric metric = row.metrics.empty() ? Metric{} : row.metrics[index];
      append_format(text, "{}\"metric-value\" : {:f}, \"metric-unit\" : \"{}\"}}\n", index > 0 ? prefix : "",
                    metric.value, metric.label);
    }
  }

  void fill(DataRow& data, const StatRow& row) const {
    if (table_.has_intervals) data.integer("interval_end", row.part.interval_end);
    if (row.group.add_fields) row.group.add_fields(data);
    if (table_.aggregation != Aggregation::global) data.text("aggregate", row.group.label);
    data.text("event", row.event.unique_name());
    if (!table_.is_sampled)
      data.text("cgroup",
                row.event.cgroup.empty() ? std::nullopt : std::optional<std::string_view>(row.event.cgroup));
    data.text("status", std::array{"not supported", "not counted", "counted"}[raw(row.cell.state)]);
    data.number("count", row.is_counted() ? fmt::format("{:.0f}", row.cell.count) : "");
    data.real("scale", row.event.scale);
    data.text("unit", row.event.unit);
    if (table_.is_sampled) {
      data.integer("samples", row.cell.samples.value_or(0));
      data.boolean("too_few_samples", row.has_weak_metric());
    } else {
      data.integer("running", row.cell.running);
      data.integer("enabled", row.cell.enabled);
      data.real("spread_percent", row.cell.spread);
    }
    for (size_t index = 0; index < 2; ++index) {
      const bool has = index < row.metrics.size();
      data.real(index == 0 ? "metric" : "second_metric",
                has ? std::optional(row.metrics[index].value) : std::nullopt);
      data.text(index == 0 ? "metric_unit" : "second_metric_unit",
                has ? std::optional(row.metrics[index].label) : std::nullopt);
    }
    // A slice of time has no length of its own.
    const bool has_elapsed =
        knows_elapsed(row.part) && std::ranges::any_of(row.group.elapsed_by_run, std::identity{});
    data.number("elapsed", has_elapsed ? fmt::format("{:.0f}", row.part.elapsed) : "");
  }

  const StatTable& table_;
  const StatFormat& format_;
  MetricRules rules_;
  size_t unit_width_ = 4;
  size_t cgroup_width_ = 0;
};

}  // namespace

void write_stat_table(const StatTable& table, const StatFormat& format, Output& out) {
  StatWriter(table, format).write(out);
}

}  // namespace perfmill
