#include "stages/views/report_query.h"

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

ColumnList ColumnList::parse(const std::string& text) {
  if (text == "+") return {.adds_to_default = true};
  const bool adds = text.starts_with('+');
  return {parse_columns(text.substr(adds ? 1 : 0)), adds};
}

ReportQuery::ReportQuery(ReportOptions given, const InputTraits& traits) : options(std::move(given)) {
  choose_unit(traits);
  // As in perf, the modes that have no Children still take their order from that option.
  const bool wants_children = options.children.value_or(true);
  children = wants_children && traits.has_stacks && unit == SampleUnit::sample && !options.hierarchy;
  CallGraphOptions& call_graph = options.call_graph;
  call_graph.caller_first = call_graph.caller_first.value_or(wants_children);
  if (!traits.has_stacks || (unit == SampleUnit::branch && !options.is_call_graph_given))
    call_graph.style = CallGraphOptions::Style::none;
  choose_columns(traits);
  if (std::ranges::any_of(keys, &SortKey::needs_stack) && options.filters.parent.empty())
    options.filters.parent = Filters::default_parent;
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
  const bool replaces_fields = options.fields.replaces_default();
  if (replaces_fields && options.hierarchy) fail("--hierarchy cannot be combined with --fields");
  std::vector<Column> sort;
  if (options.sort.adds_to_default || (options.sort.columns.empty() && !replaces_fields))
    sort = parse_columns(std::string(default_sort(unit, traits)));
  sort.append_range(options.sort.columns);
  if (!options.filters.parent.empty()) sort.push_back({find_sort_key("parent")});

  const auto add_measure_if = [&](bool wanted, std::string_view name) {
    if (wanted && !replaces_fields) add_once(columns, {.measure = find_measure(name)});
  };
  add_measure_if(children, "overhead_children");
  add_measure_if(true, "overhead");
  // As in perf, a number leads the order unless the keys give its name, or one like it, a place of its own.
  for (const Column& column : columns) {
    const auto is_like_it = [&](const Column& key) {
      return key.measure && key.measure->name.contains(column.measure->name);
    };
    if (options.hierarchy || std::ranges::none_of(sort, is_like_it)) order.push_back(column);
  }
  for (const std::string_view name : {"overhead_sys", "overhead_us"})
    add_measure_if(options.show_cpu_utilization, name);
  for (const std::string_view name : {"overhead_guest_sys", "overhead_guest_us"})
    add_measure_if(options.show_cpu_utilization && options.filters.shows_guests, name);
  add_measure_if(options.show_samples, "sample");
  add_measure_if(options.show_period, "period");
  for (const Column& column : options.fields.columns) add_once(columns, column);
  for (const Column& column : sort) {
    add_once(order, column);
    add_once(columns, column);
  }
  has_children_column = std::ranges::contains(columns, find_measure("overhead_children"), &Column::measure);
  if (traits.has_stacks && !children && has_children_column)
    fail(
        "overhead_children needs Children, which --no-children, --hierarchy, branch mode and --mem-mode "
        "leave out");
  for (const Column& column : columns) add_once(order, column);
  for (const Column& column : order)
    if (column.key) keys.push_back(column.key);
}

void ReportQuery::check_keys(const InputTraits& traits) const {
  for (const SortKey* key : keys) {
    if (key->unit == SampleUnit::branch && unit != key->unit)
      fail("the sort key {} needs branch mode{}", key->name,
           traits.has_branches ? " (--branch-stack; a stored profile also needs merge --keep branch)"
                               : ", on a recording from perf record -b");
    if (key->unit == SampleUnit::memory_access && unit != key->unit)
      fail("the sort key {} needs --mem-mode", key->name);
    if (key->needs_stack && !traits.has_stacks)
      fail("the sort key {} needs a recording with call graphs (perf record -g)", key->name);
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
  if (options.call_graph.style != CallGraphOptions::Style::none) {
    plan.stacks = true;
    plan.stack_frames.add(options.call_graph.detail());
    if (options.starts_with_symbol()) plan.stack_frames.add(plan.own_frame);
  }
  options.filters.add_needs(plan);
}

}  // namespace perfmill
