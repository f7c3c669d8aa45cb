#include "stages/views/diff.h"

namespace perfmill {
namespace {

using Method = DiffOptions::Method;

struct MethodInfo {
  std::string_view name;
  std::string_view field;
  const char* heading;
  size_t width;
};

// By Method.
constexpr auto methods = std::to_array<MethodInfo>({{"delta-abs", "delta", "Delta Abs", 7},
                                                    {"delta", "delta", "Delta", 7},
                                                    {"ratio", "ratio", "Ratio", 14},
                                                    {"wdiff", "wdiff", "Weighted diff", 14}});

class WithoutOffset final : public DataSink {
 public:
  explicit WithoutOffset(DataSink& sink) : sink_(sink) {}
  void text(std::string_view name, std::optional<std::string_view> value) override {
    sink_.text(name, name == "offset" ? std::nullopt : value);
  }
  void number(std::string_view name, std::string_view digits) override { sink_.number(name, digits); }

 private:
  DataSink& sink_;
};

// Between builds only a name means anything, so namesakes are one row, and so is all that is
// unresolved. Only the key dso keeps binaries apart.
SortKey symbol_by_name() {
  SortKey key = *find_sort_key("symbol");
  key.value = [](const KeyInput& input) { return KeyValue{input.profile.frame(input.frame).symbol}; };
  key.data = [with_offset = key.data](const KeyInput& input, DataSink& sink) {
    WithoutOffset filter(sink);
    with_offset(input, filter);
  };
  return key;
}

std::vector<const SortKey*> diff_keys(const std::string& sort) {
  static const SortKey by_name = symbol_by_name();
  std::vector<const SortKey*> keys;
  for (const Column& column : parse_columns(sort)) {
    if (!column.key || column.key->unit != SampleUnit::sample)
      fail("diff cannot sort by {}", column.key ? std::string_view(column.key->name) : column.measure->name);
    keys.push_back(column.key->name == by_name.name ? &by_name : column.key);
  }
  return keys;
}

// A number that sorts as `value` does.
uint64_t sortable(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return value < 0 ? ~bits : bits | uint64_t{1} << 63;
}

class DiffTable {
 public:
  DiffTable(const Grouping& grouping, const std::vector<uint32_t>& events, const DiffOptions& options)
      : table(grouping, events), options_(options) {
    for (const uint32_t event : events)
      totals_.push_back(
          (options.relative_percentages ? grouping.rows().shown : grouping.rows().counted)[event].period);
  }

  void sort(std::span<const SortKey* const> keys) {
    if (options_.baseline_only)
      table.keep_if([](const Table::Line& line) { return line.has(0) && line.entries().size() > 1; });
    std::vector<Table::Order> orders;
    if (const size_t side = options_.order; side > 0) {
      orders.push_back({.number = [=, this](const Table::Line& line) {
        return result(line, side) ? 2 : (line.has(side) ? 1 : 0);
      }});
      orders.push_back({.number = [=, this](const Table::Line& line) {
        const double value = result(line, side).value_or(0);
        return sortable(options_.method == Method::delta_abs ? std::abs(value) : value);
      }});
    }
    for (size_t side = 0; side < totals_.size(); ++side)
      orders.push_back({.number = [side](const Table::Line& line) { return line[side].period; }});
    for (const SortKey* key : keys) orders.push_back({key});
    table.sort(orders);
  }

  ColumnLayout layout(std::span<const SortKey* const> keys) const {
    ColumnLayout layout(options_.text_style);
    for (size_t side = 0; side < totals_.size(); ++side) {
      const auto add_for_every_line = [&](std::string heading, size_t width, ColumnLayout::NumberText text) {
        if (totals_.size() > 2) heading += fmt::format("/{}", side);
        width = std::max(width, heading.size());
        layout.add_number(std::move(heading), width, std::move(text));
      };
      const auto add = [&](std::string heading, size_t width,
                           const std::function<std::string(const Table::Line&)>& text) {
        add_for_every_line(std::move(heading), width, [=](const Table::Line& line, std::string& out) {
          out += line.has(side) ? text(line) : "";
        });
      };
      if (side == 0)
        add("Baseline", 8, [this](const Table::Line& line) {
          return fmt::format("{:.2f}{}", share(line, 0), options_.text_style.separator.empty() ? "%" : "");
        });
      if (side > 0)
        add(methods[raw(options_.method)].heading, methods[raw(options_.method)].width,
            [=, this](const Table::Line& line) { return result_text(line, side); });
      if (side > 0 && options_.show_formula)
        add("Formula", 70, [=, this](const Table::Line& line) { return formula(line, side); });
      if (side == 0 && options_.show_periods)
        add_for_every_line("Base period", 14, [this](const Table::Line& line, std::string& out) {
          append_number(out, whole_mean(line, 0));
        });
      if (side > 0 && options_.show_periods)
        add("Period", 14,
            [=, this](const Table::Line& line) { return fmt::to_string(whole_mean(line, side)); });
    }
    for (const SortKey* key : keys) layout.add_key(*key);
    layout.fit(table);
    return layout;
  }

  void fill(DataRow& row, const Table::Line& line) const {
    for (size_t side = 0; side < totals_.size(); ++side) {
      const auto name = [side](std::string_view field) { return fmt::format("{}_{}", field, side); };
      row.integer(name("period"), line[side].period);
      row.integer(name("samples"), line[side].samples);
      row.integer(name("event_period"), totals_[side]);
      if (options_.per_recording) row.integer(name("recordings"), divisor_of(side));
      if (side == 0) continue;
      const std::string field = name(methods[raw(options_.method)].field);
      if (is_placeholder(event_of(side)) || (options_.compares_shares() && totals_[side] == 0)) {
        row.real(field, std::nullopt);
      } else if (options_.method == Method::wdiff) {
        row.number(field, fmt::to_string(weighted(line, side)));
      } else {
        row.real(field, options_.method == Method::ratio ? ratio(line, side) : delta(line, side));
      }
    }
  }

  Table table;

 private:
  double share(const Table::Line& line, size_t side) const {
    return percent_of(line[side].period, totals_[side]);
  }
  double delta(const Table::Line& line, size_t side) const { return share(line, side) - share(line, 0); }
  const EventInfo& event_of(size_t side) const {
    return table.grouping().rows().profile().events[table.events()[side]];
  }
  uint64_t divisor_of(size_t side) const {
    return options_.per_recording ? std::max<uint64_t>(event_of(side).recordings, 1) : 1;
  }
  double ratio(const Table::Line& line, size_t side) const {
    const auto mean = [&](size_t each) {
      return static_cast<double>(line[each].period) / static_cast<double>(divisor_of(each));
    };
    return mean(side) / mean(0);
  }
  uint64_t whole_mean(const Table::Line& line, size_t side) const {
    return line[side].period / divisor_of(side);
  }
  __int128_t weighted(const Table::Line& line, size_t side) const {
    return __int128_t{whole_mean(line, side)} * options_.other_weight -
           __int128_t{whole_mean(line, 0)} * options_.baseline_weight;
  }

  std::optional<double> result(const Table::Line& line, size_t side) const {
    if (!line.has(side)) return std::nullopt;
    if (options_.compares_shares()) return delta(line, side);
    if (line[0].period == 0) return std::nullopt;
    return options_.method == Method::ratio ? ratio(line, side) : static_cast<double>(weighted(line, side));
  }

  std::string result_text(const Table::Line& line, size_t side) const {
    const std::optional<double> value = result(line, side);
    if (!value) return "N/A";
    if (options_.method == Method::wdiff) return fmt::format("{:14}", weighted(line, side));
    return options_.method == Method::ratio ? fmt::format("{:14.6f}", *value)
                                            : fmt::format("{:+.2f}%", *value);
  }

  std::string formula(const Table::Line& line, size_t side) const {
    const uint64_t now = line[side].period;
    const uint64_t before = line[0].period;
    if (options_.method == Method::ratio)
      return divisor_of(side) == divisor_of(0)
                 ? fmt::format("{} / {}", now, before)
                 : fmt::format("({} / {}) / ({} / {})", now, divisor_of(side), before, divisor_of(0));
    if (options_.method == Method::wdiff)
      return fmt::format("({} * {}) - ({} * {})", whole_mean(line, side), options_.other_weight,
                         whole_mean(line, 0), options_.baseline_weight);
    return fmt::format("({} * 100 / {}) - ({} * 100 / {})", now, totals_[side], before, totals_[0]);
  }

  const DiffOptions& options_;
  std::vector<uint64_t> totals_;
};

std::string diff_heading(const std::string& event, std::span<const std::string> names,
                         const ColumnLayout& layout) {
  std::string text = fmt::format("# Event '{}'\n#\n", printable(event));
  if (names.size() > 2) {
    text += "# Data files:\n";
    for (size_t side = 0; side < names.size(); ++side)
      append_format(text, "#  [{}] {} {}\n", side, printable(names[side]), side == 0 ? "(Baseline)" : "");
    text += "#\n";
  }
  const std::vector<std::string> lines = layout.headings();
  return fmt::format("{}# {}\n{}", text, fmt::join(lines, "\n# "), lines.size() > 1 ? "#\n" : "");
}

}  // namespace

void DiffOptions::parse_method(std::string_view text) {
  std::string_view weights = text;
  const auto* found = std::ranges::find(methods, take_until(weights, ':'), &MethodInfo::name);
  method = static_cast<Method>(found - methods.begin());
  const bool has_weights = !weights.empty();
  const auto first = parse_number<int32_t>(take_until(weights, ','));
  const auto second = parse_number<int32_t>(weights);
  if (found == methods.end() || (method == Method::wdiff ? !first || !second : has_weights))
    fail("--compute takes delta, delta-abs, ratio or wdiff:W1,W2, not '{}'", text);
  baseline_weight = first.value_or(1);
  other_weight = second.value_or(1);
}

std::vector<std::string> DiffOptions::method_examples() {
  std::vector<std::string> examples;
  for (const MethodInfo& each : methods) examples.emplace_back(each.name);
  examples[raw(Method::wdiff)] += ":1,1";
  return examples;
}

void DiffOptions::add_needs(Plan& plan) const {
  for (const SortKey* key : diff_keys(sort)) key->add_needs(plan);
}

bool DiffOptions::sorts_by_parent() const {
  return std::ranges::any_of(diff_keys(sort), &SortKey::needs_stack);
}

void write_diff(const Selection& rows, std::span<const std::vector<uint32_t>> paired_events,
                std::span<const std::string> names, const DiffOptions& options,
                std::optional<DataFormat> format, Output& out) {
  const std::vector<const SortKey*> keys = diff_keys(options.sort);
  const Grouping grouping(rows, keys, {});
  if (format == DataFormat::json) out.write(fmt::format(R"({{"inputs":{},"rows":[)", json_array(names)));
  bool is_first = true;
  for (const std::vector<uint32_t>& events : paired_events) {
    DiffTable diff(grouping, events, options);
    const Table& table = diff.table;
    const EventInfo& event = rows.profile().events[events.front()];
    const std::optional<ColumnLayout> layout =
        format ? std::nullopt : std::optional(diff.layout(telling_keys(keys, options.filters)));
    diff.sort(keys);
    const auto fill = [&](DataRow& row, const Table::Line& line, const KeyInput& input) {
      row.text("event", event.unique_name());
      diff.fill(row, line);
      add_key_fields(row, keys, input);
    };
    if (format == DataFormat::csv && &events == &paired_events.front()) {
      out.write(csv_heading([&](DataRow& row) {
        with_blank_row(rows.profile(),
                       [&](const KeyInput& blank) { fill(row, Table::Line({}, events), blank); });
      }));
    }
    if (table.size() == 0) continue;
    if (layout && !options.quiet)
      out.write((is_first ? "" : "\n") + diff_heading(event.name, names, *layout));
    const auto append_line = [&](size_t line, std::string& text) {
      if (layout) return layout->append_line(text, table, table[line]);
      append_data_row(text, format.value_or(DataFormat::json), is_first && line == 0,
                      [&](DataRow& row) { fill(row, table[line], grouping.input(table[line].any())); });
    };
    produce_lines_in_order(table.size(), 1024, append_line, [&](Bytes text) { out.write(text); });
    is_first = false;
  }
  if (format == DataFormat::json) out.write("]}\n");
}

}  // namespace perfmill
