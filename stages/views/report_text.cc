// A report as perf's --stdio prints it.
#include "core/base/text.h"
#include "stages/views/call_graph_text.h"
#include "stages/views/input_facts.h"
#include "stages/views/lines_with_graphs.h"
#include "stages/views/report.h"
#include "stages/views/warnings.h"

namespace perfmill {
namespace {

std::vector<const SortKey*> shown_keys_of(const ReportQuery& query) {
  if (query.options.hierarchy) return query.keys;
  // A sample's callers and branches lie outside the binary or symbol that it was chosen for.
  const bool has_other_places = query.children || query.unit == SampleUnit::branch;
  return telling_keys(
      query.keys, has_other_places ? Filters{.comms = query.options.filters.comms} : query.options.filters);
}

constexpr size_t hierarchy_indent = 3;

// The events that share each table.
std::vector<std::vector<uint32_t>> tables_of(const std::vector<EventInfo>& events,
                                             std::optional<bool> group) {
  const bool has_groups =
      std::ranges::any_of(events, [](const EventInfo& event) { return event.group_size > 1; });
  std::vector<uint32_t> leaders;
  list_group_leaders(events, leaders);
  // As in perf, --group makes one group of events that were recorded in none.
  if (group == true && !has_groups) std::ranges::fill(leaders, 0);
  std::vector<std::vector<uint32_t>> tables;
  for (uint32_t event = 0; event < events.size(); ++event) {
    if (leaders[event] == event || group == false) tables.emplace_back();
    tables.back().push_back(event);
  }
  return tables;
}

std::string abbreviated(uint64_t count) {
  size_t unit = 0;
  for (; count > 1000 && unit < 3; count /= 1000) ++unit;
  return fmt::format("{}{}", count, " KMG"[unit]);
}

class TextReport {
 public:
  TextReport(const Report& report, Output& out)
      : report_(report),
        query_(report.query()),
        options_(query_.options),
        profile_(report.rows().profile()),
        graphs_(report.grouping(), options_.call_graph, report.totals(), options_.key_style),
        out_(out),
        shown_keys_(shown_keys_of(query_)) {}

  void write() {
    if (options_.show_header) out_.write(header_text(profile_.inputs));
    write_opening();
    for (const std::vector<uint32_t>& events : tables_of(profile_.events, options_.group)) {
      Totals sum;
      for (const uint32_t event : events) sum.add(report_.totals()[event]);
      if (sum.samples == 0 && options_.skip_empty) continue;
      if (!options_.quiet) write_title(events, sum);
      options_.hierarchy ? write_hierarchy(events) : write_table(events);
      out_.write("\n\n");
    }
  }

 private:
  enum class Numbers : uint8_t { shown, left_out };

  void write_opening() const {
    std::string text =
        options_.show_header || options_.quiet
            ? ""
            : "# To display the perf.data header info, please use --header/--header-only options.\n#\n";
    for (const SortKey* key : query_.keys)
      if (const std::string* value = only_value_of(*key, options_.filters))
        append_format(text, "# {}: {}\n", key->name, printable(*value));
    if (!options_.quiet) append_format(text, "#\n# Total Lost Samples: {}\n#\n", lost_samples(profile_));
    out_.write(text);
  }

  void write_title(const std::vector<uint32_t>& events, const Totals& sum) const {
    std::vector<std::string_view> names;
    for (const uint32_t event : events) names.emplace_back(profile_.events[event].name);
    const EventInfo& leader = profile_.events[events.front()];
    std::string title = fmt::to_string(fmt::join(names, ", "));
    if (events.size() > 1 && leader.group_size > 1)
      title = fmt::format("{} {{ {} }}",
                          leader.group_name == "{anon_group}" ? "anon group" : leader.group_name, title);
    std::string text = fmt::format("# Samples: {} of event{} '{}'", abbreviated(sum.samples),
                                   events.size() > 1 || leader.group_size > 1 ? "s" : "", printable(title));
    const TimeFilter& times = profile_.plan.time_filter;
    text += times.is_set() ? fmt::format(" (time slices: {})\n", printable(times.text())) : "\n";
    if (query_.unit == SampleUnit::memory_access) {
      std::vector<std::string_view> keys;
      for (const SortKey* key : query_.keys)
        keys.emplace_back(key->name == "symbol" ? std::string_view("sym") : key->name);
      append_format(text, "# Total weight : {}\n# Sort order   : {}\n#\n", sum.period, fmt::join(keys, ","));
    } else {
      append_format(text, "# Event count (approx.): {}\n#\n", sum.period);
    }
    out_.write(text);
  }

  void write_headings(const std::vector<std::string>& lines) const {
    if (options_.quiet) return;
    for (const std::string& line : lines) out_.write("# " + line + '\n');
    if (options_.text_style.separator.empty()) out_.write("#\n");
  }

  ColumnLayout layout_of(const Table& table, Numbers numbers, std::span<const SortKey* const> keys) const {
    const bool names_self = query_.children && !options_.fields.replaces_default();
    ColumnLayout layout(options_.text_style);
    for (const auto& [key, measure] : query_.columns) {
      if (measure && numbers == Numbers::shown) {
        layout.add_measure(*measure,
                           std::string(names_self && measure->name == "overhead" ? "Self" : measure->heading),
                           table, report_.totals());
      } else if (key && std::ranges::contains(keys, key)) {
        layout.add_key(*key);
      } else {
        layout.leave_out();
      }
    }
    layout.fit(table);
    return layout;
  }

  void append_graph(std::string& text, size_t line, const Entry* entry, Output* direct) const {
    const CallNode* tree = graphs_.tree(line);
    if (!tree) return;
    const std::string_view separator = options_.text_style.separator;
    GraphPlace place{.event_period = report_.totals()[entry->event].period,
                     .separator = separator.empty() ? ";" : separator,
                     .direct = direct};
    if (options_.fields.columns.empty() && options_.starts_with_symbol())
      place.is_row_itself = [&](FrameId frame) { return graphs_.stands_for(frame, *entry); };
    append_call_graph(text, graphs_, *entry, *tree, place);
  }

  void write_table(const std::vector<uint32_t>& events) {
    Table table = report_.table_of(events);
    const ColumnLayout layout = layout_of(table, Numbers::shown, shown_keys_);
    write_headings(layout.headings());
    report_.limit_and_sort(table, query_.order);
    const auto leaders =
        tabulate<const Entry*>(table.size(), [&](size_t line) { return table[line].find(0); });
    write_lines_with_graphs(leaders, graphs_, out_, [&](size_t line, std::string& text, Output* direct) {
      table.prefetch_after(line);
      layout.append_line(text, table, table[line]);
      append_graph(text, line, leaders[line], direct);
    });
  }

  // The table of the first keys, with its lines listed under those of the level above.
  struct Level {
    Level(const Grouping& grouping, const std::vector<uint32_t>& events) : table(grouping, events) {}
    Table table;
    std::optional<ColumnLayout> numbers, key;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::vector<uint32_t>> lines_under;
  };

  std::deque<Level> levels_of(const std::vector<uint32_t>& events) {
    const std::vector<const SortKey*>& keys = query_.keys;
    std::deque<Level> levels;
    for (size_t depth = 0; depth < keys.size(); ++depth) {
      if (depth + 1 < keys.size() && outer_groupings_.size() == depth)
        outer_groupings_.push_back(std::make_unique<Grouping>(
            report_.group_by({keys.begin(), keys.begin() + static_cast<ptrdiff_t>(depth + 1)})));
      Level& level = levels.emplace_back(
          depth + 1 < keys.size() ? *outer_groupings_[depth] : report_.grouping(), events);
      level.numbers = layout_of(level.table, Numbers::shown, {});
      level.key = layout_of(level.table, Numbers::left_out, {&keys[depth], 1});
      report_.limit_and_sort(level.table, std::array{query_.order.front(), Column{keys[depth]}});
      for (uint32_t line = 0; line < level.table.size(); ++line) {
        const Table::Line cells = level.table[line];
        const Entry& entry = cells.any();
        const Grouping* above = depth == 0 ? nullptr : outer_groupings_[depth - 1].get();
        level
            .lines_under[{above ? above->context_of(entry.row) : 0, above ? above->class_of(entry.frame) : 0}]
            .push_back(line);
      }
    }
    return levels;
  }

  void write_hierarchy(const std::vector<uint32_t>& events) {
    std::deque<Level> levels = levels_of(events);
    write_hierarchy_headings(levels);

    std::vector<std::pair<uint32_t, uint32_t>> outline;
    std::vector<const Entry*> leaves;
    const auto list = [&](this const auto& self, uint32_t depth,
                          std::pair<uint32_t, uint32_t> parent) -> void {
      for (const uint32_t line : levels[depth].lines_under[parent]) {
        const Table::Line cells = levels[depth].table[line];
        outline.emplace_back(depth, line);
        leaves.push_back(depth + 1 == levels.size() ? cells.find(0) : nullptr);
        if (depth + 1 < levels.size()) self(depth + 1, {cells.any().context, cells.any().frame_class});
      }
    };
    list(0, {0, 0});
    write_lines_with_graphs(leaves, graphs_, out_, [&](size_t index, std::string& text, Output* direct) {
      const auto [depth, line] = outline[index];
      append_level_line(text, levels, depth, line);
      if (depth + 1 < levels.size() && (index + 1 == outline.size() || outline[index + 1].first <= depth))
        append_format(
            text, "{:{}}no entry >= {:.2f}%\n", "",
            levels[depth].numbers->width(2) + 4 +
                (options_.text_style.separator.empty() ? (levels.size() + depth) * hierarchy_indent : 0),
            options_.percent_limit);
      append_graph(text, index, leaves[index], direct);
    });
  }

  void append_level_line(std::string& text, const std::deque<Level>& levels, size_t depth,
                         size_t line) const {
    const Level& level = levels[depth];
    const Table::Line cells = level.table[line];
    const std::string_view separator = options_.text_style.separator;
    const size_t start = text.append(depth * hierarchy_indent, ' ').size();
    level.numbers->append_line(text, level.table, cells);
    text.pop_back();
    if (separator.empty()) {
      text.append((levels.size() - 1) * hierarchy_indent, ' ');
    } else {
      text.resize(std::max(text.size(), start + level.numbers->width(separator.size())), ' ');
      text += separator;
    }
    const size_t key_start = text.size() + (separator.empty() ? level.key->gap().size() : 0);
    level.key->append_line(text, level.table, cells);
    // A number's padding would look like a deeper level.
    text.erase(key_start, text.find_first_not_of(' ', key_start) - key_start);
  }

  void write_hierarchy_headings(const std::deque<Level>& levels) const {
    std::vector<std::string> lines{levels.front().numbers->names(), levels.front().numbers->dots()};
    std::vector<std::string_view> names;
    size_t width = 0;
    for (size_t depth = 0; depth < levels.size(); ++depth) {
      names.push_back(trim(query_.keys[depth]->heading));
      width = std::max(width, depth * hierarchy_indent + levels[depth].key->names().size());
    }
    const std::string& separator = options_.text_style.separator;
    const size_t indent = separator.empty() ? (levels.size() - 1) * hierarchy_indent : 0;
    const std::string gap(levels.front().numbers->gap());
    const std::string title = fmt::to_string(fmt::join(names, " / "));
    lines.front() = std::string(indent, ' ') + lines.front() + gap + title;
    lines.back() = (separator.empty() ? std::string(indent + lines.back().size(), '.') : lines.back()) + gap +
                   std::string(std::max(width, title.size()), '.');
    write_headings(lines);
  }

  const Report& report_;
  const ReportQuery& query_;
  const ReportOptions& options_;
  const Profile& profile_;
  CallGraphs graphs_;
  Output& out_;
  const std::vector<const SortKey*> shown_keys_;
  std::vector<std::unique_ptr<Grouping>> outer_groupings_;
};

}  // namespace

void write_report_text(const Report& report, Output& out) { TextReport(report, out).write(); }

}  // namespace perfmill
