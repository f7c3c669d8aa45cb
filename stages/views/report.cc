#include "stages/views/report.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

std::string_view default_sort(SampleUnit unit, const InputTraits& traits) {
  if (unit == SampleUnit::branch) return "comm,dso_from,symbol_from,symbol_to,cycles";
  if (unit == SampleUnit::memory_access)
    return "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,local_p_"
           "stage_cyc";
  return traits.only_tracepoints ? "trace" : "comm,dso,sym";
}

void add_once(std::vector<Column>& columns, Column column) {
  if (!std::ranges::contains(columns, column)) columns.push_back(column);
}

}  // namespace

ReportQuery::ReportQuery(ReportOptions given, const InputTraits& traits) : options(std::move(given)) {
  choose_unit(traits);
  // As in perf, the modes that have no Children still take their order from that option.
  const bool wants_children = options.children.value_or(true);
  children = wants_children && traits.has_stacks && unit == SampleUnit::sample && !options.hierarchy;
  call_graph = options.call_graph;
  call_graph.caller_first = call_graph.caller_first.value_or(wants_children);
  if (!traits.has_stacks || (unit == SampleUnit::branch && !options.is_call_graph_given))
    call_graph.style = CallGraphOptions::Style::none;
  choose_columns(traits);
  check_keys(traits);
  if (children && std::ranges::contains(keys, find_sort_key("symbol")))
    shown_substring = std::exchange(options.filters.symbol_substring, {});
}

void ReportQuery::choose_unit(const InputTraits& traits) {
  if (options.memory_mode && options.branch_mode.value_or(false))
    fail("--mem-mode cannot be combined with --branch-stack");
  if (options.memory_mode && !traits.has_memory_accesses)
    fail("--mem-mode needs a recording from perf mem record or perf record -d");
  if (options.branch_mode.value_or(false) && !traits.has_branches)
    fail("--branch-stack needs a recording from perf record -b");
  if (options.memory_mode) unit = SampleUnit::memory_access;
  if (!options.memory_mode && options.branch_mode.value_or(traits.has_branches && !traits.lacks_branches))
    unit = SampleUnit::branch;
}

// As in perf, -F replaces the usual numbers and default keys, and then no number leads the order.
void ReportQuery::choose_columns(const InputTraits& traits) {
  const bool replaces_fields = !options.fields.empty() && !options.fields.starts_with('+');
  if (replaces_fields && options.hierarchy) fail("--hierarchy cannot be combined with --fields");
  std::string sort = options.sort;
  if (sort.starts_with('+') || (sort.empty() && !replaces_fields))
    sort.replace(0, 1, fmt::format("{},", default_sort(unit, traits)));
  if (!options.filters.parent.empty()) sort += ",parent";

  const auto add_measure_if = [&](bool wanted, std::string_view name) {
    if (wanted && !replaces_fields) add_once(columns, {.measure = find_measure(name)});
  };
  add_measure_if(children, "overhead_children");
  add_measure_if(true, "overhead");
  // As in perf, a number leads the order unless the keys give its name, or one like it, a place of its own.
  for (const Column& column : columns)
    if (options.hierarchy || !sort.contains(column.measure->name)) order.push_back(column);
  for (const std::string_view name : {"overhead_sys", "overhead_us"})
    add_measure_if(options.show_cpu_utilization, name);
  for (const std::string_view name : {"overhead_guest_sys", "overhead_guest_us"})
    add_measure_if(options.show_cpu_utilization && options.filters.shows_guests, name);
  add_measure_if(options.show_samples, "sample");
  add_measure_if(options.show_period, "period");
  for (const Column& column : parse_columns(options.fields.substr(options.fields.starts_with('+') ? 1 : 0)))
    add_once(columns, column);
  for (const Column& column : parse_columns(sort)) {
    add_once(order, column);
    add_once(columns, column);
  }
  if (columns.empty()) fail("--fields names no column");
  if (traits.has_stacks && !children &&
      std::ranges::contains(columns, find_measure("overhead_children"), &Column::measure))
    fail(
        "overhead_children needs Children, which --no-children, --hierarchy, branch mode and --mem-mode "
        "leave out");
  for (const Column& column : columns) add_once(order, column);
  for (const Column& column : order)
    if (column.key) keys.push_back(column.key);
}

void ReportQuery::check_keys(const InputTraits& traits) {
  for (const SortKey* key : keys) {
    if (key->unit == SampleUnit::branch && unit != key->unit)
      fail("the sort key {} needs branch mode{}", key->name,
           traits.has_branches ? " (--branch-stack; a stored profile also needs merge --keep branch)"
                               : ", on a recording from perf record -b");
    if (key->unit == SampleUnit::memory_access && unit != key->unit)
      fail("the sort key {} needs --mem-mode", key->name);
    if (key->needs_stack && !traits.has_stacks)
      fail("the sort key {} needs a recording with call graphs (perf record -g)", key->name);
    if (key->needs_stack && options.filters.parent.empty()) options.filters.parent = Filters::default_parent;
  }
  if (options.filters.only_with_parent && options.filters.parent.empty())
    fail("--exclude-other needs --parent, or the sort key parent");
  if (options.hierarchy && keys.empty()) fail("--hierarchy needs a sort key");
}

void ReportQuery::add_needs(Plan& plan) const {
  plan.unit = unit;
  for (const SortKey* key : keys) key->add_needs(plan);
  for (const Column& column : columns)
    if (column.measure) plan.fields.add(column.measure->fields);
  // Without a key that looks at frames, Children is the same as Self.
  if (children && std::ranges::any_of(keys, &SortKey::of_frame)) {
    plan.stacks = true;
    plan.stack_frames.add(plan.own_frame);
  }
  if (call_graph.style != CallGraphOptions::Style::none) {
    plan.stacks = true;
    plan.stack_frames.add(call_graph.detail());
    if (options.sort.starts_with("sym")) plan.stack_frames.add(plan.own_frame);
  }
  options.filters.add_needs(plan);
}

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
      query_.columns, [](const Column& column) { return column.measure && column.measure->is_rare; });
  return {rows_, std::move(keys), {query_.children, has_rare_sums, query_.options.key_style}};
}

void Report::limit_and_sort(Table& table, std::span<const Column> order) const {
  const size_t members = table.events().size();
  const size_t leading = query_.options.group_sort_index < members ? query_.options.group_sort_index : 0;
  const auto whole = static_cast<double>(totals()[table.events().front()].period);
  if (const double limit = query_.options.percent_limit; limit > 0)
    table.keep_if([&](const Table::Line& line) {
      return 100.0 * static_cast<double>(query_.children ? line[0].children : line[0].period) / whole >=
             limit;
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

void write_lines_with_graphs(std::span<const Entry* const> entries, CallGraphs& graphs, Output& out,
                             absl::FunctionRef<void(size_t, std::string&)> append_line) {
  const auto write_pieces = [&](std::span<const size_t> starts) {
    produce_in_order(
        starts.size() - 1,
        [&](size_t piece, std::string& text) {
          for (size_t line = starts[piece]; line < starts[piece + 1]; ++line) append_line(line, text);
        },
        [&](std::string_view text) { out.write(text); });
  };
  graphs.in_batches(entries, [&](size_t begin, size_t end) {
    // Pieces of about equal size: a graph may be as long as thousands of plain lines.
    constexpr size_t lines_per_piece = 1024;
    std::vector<size_t> starts{begin};
    for (size_t line = begin, weight = 0; line < end; ++line) {
      const bool has_tree = graphs.tree(line) != nullptr;
      if (has_tree && graphs.is_long_list(*entries[line])) {
        starts.push_back(line);
        write_pieces(std::exchange(starts, {line + 1}));
        write_pieces(std::array{line, line + 1});
        continue;
      }
      weight += has_tree ? 16 + entries[line]->row_count : 1;
      if (weight >= lines_per_piece || line + 1 == end) {
        starts.push_back(line + 1);
        weight = 0;
      }
    }
    write_pieces(starts);
  });
}

}  // namespace perfmill
