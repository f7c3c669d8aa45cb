#include "core/stat/metrics.h"

#include <cmath>

#include "core/format/event_name.h"

namespace perfmill {

// Events go by perf's generic names here, with "clock" for both clocks.
struct MetricRules::Rule {
  struct Counts {
    double own, first, second, elapsed;
  };

  std::string_view event;  // empty for every event that has no rule of its own
  std::string_view label;
  Metric::Form form;
  std::string_view first;
  std::string_view second;
  double (*formula)(const Counts&);
};

namespace {

using Rule = MetricRules::Rule;
using Form = Metric::Form;

double ratio(const Rule::Counts& counts) { return counts.own / counts.first; }
double percentage(const Rule::Counts& counts) { return 100 * counts.own / counts.first; }
double cycles_for_each(const Rule::Counts& counts) { return counts.first / counts.own; }

constexpr auto metric_table = std::to_array<Rule>({
    {"clock", "CPUs utilized", Form::three_decimals, "", "",
     [](const Rule::Counts& counts) { return counts.own / counts.elapsed; }},
    {"cycles", "GHz", Form::three_decimals, "clock", "", ratio},
    {"instructions", "insn per cycle", Form::two_decimals, "cycles", "", ratio},
    {"instructions", "stalled cycles per insn", Form::two_decimals, "stalled-cycles-frontend",
     "stalled-cycles-backend",
     [](const Rule::Counts& counts) { return std::max(counts.first, counts.second) / counts.own; }},
    {"stalled-cycles-frontend", "frontend cycles idle", Form::percent, "cycles", "", percentage},
    {"stalled-cycles-backend", "backend cycles idle", Form::percent, "cycles", "", percentage},
    {"branch-misses", "of all branches", Form::percent, "branches", "", percentage},
    {"cache-misses", "of all cache refs", Form::percent, "cache-references", "", percentage},
    {"L1-dcache-load-misses", "of all L1-dcache accesses", Form::percent, "L1-dcache-loads", "", percentage},
    {"L1-icache-load-misses", "of all L1-icache accesses", Form::percent, "L1-icache-loads", "", percentage},
    {"LLC-load-misses", "of all LL-cache accesses", Form::percent, "LLC-loads", "", percentage},
    {"dTLB-load-misses", "of all dTLB cache accesses", Form::percent, "dTLB-loads", "", percentage},
    {"iTLB-load-misses", "of all iTLB cache accesses", Form::percent, "iTLB-loads", "", percentage},
    {"cycles-t", "transactional cycles", Form::percent, "cycles", "", percentage},
    {"cycles-ct", "aborted cycles", Form::percent, "cycles", "cycles-t",
     [](const Rule::Counts& counts) {
       return counts.second > 0 ? 100 * std::max(counts.second - counts.own, 0.0) / counts.first : NAN;
     }},
    {"tx-start", "cycles / transaction", Form::whole, "cycles-t", "", cycles_for_each},
    {"el-start", "cycles / elision", Form::whole, "cycles-t", "", cycles_for_each},
    {"", "/sec", Form::three_decimals, "clock", "",
     [](const Rule::Counts& counts) { return 1e9 * counts.own / counts.first; }},
});

std::string generic_name_of(const EventInfo& event) {
  if (event.attr.is_clock()) return "clock";
  if (event.attr.type == PERF_TYPE_HARDWARE || event.attr.type == PERF_TYPE_HW_CACHE)
    return Attr{.type = event.attr.type, .config = event.attr.config}.generic_name();
  const std::string_view name = split_event_name(event.name).event;
  return std::string(name == "cpu-cycles" ? "cycles" : name);
}

struct Operand {
  std::optional<uint32_t> event;
  double count = 0;
};

Operand first_counted(std::span<const uint32_t> events, size_t run, MetricRules::CountOf count_of) {
  for (const uint32_t event : events)
    if (const std::optional<double> count = count_of(run, event)) return {event, *count};
  return {};
}

Metric as_rate(Metric metric) {
  for (const std::string_view label : {"K/sec", "M/sec", "G/sec"}) {
    if (metric.value <= 1000) break;
    metric.value /= 1000;
    metric.label = label;
  }
  return metric;
}

}  // namespace

MetricRules::MetricRules(std::span<const EventInfo> events, std::span<const uint32_t> shown)
    : bound_(events.size()) {
  // Or a file that repeats an event would need memory by the square of its events.
  constexpr size_t most_partners = 8;
  // Each core type of a hybrid CPU has its own counts, but they all share the clock.
  const auto scope = [&](uint32_t index, std::string_view name) {
    const std::string_view pmu = split_event_name(events[index].name).pmu;
    return std::tuple(std::string(name), events[index].cgroup, events[index].attr.exclude_bits(),
                      name == "clock" || pmu == "cpu" ? "" : pmu);
  };
  std::map<decltype(scope(0, "")), std::vector<uint32_t>> candidates;
  std::vector<uint32_t> leaders;
  list_group_leaders(events, leaders);
  for (const uint32_t index : shown)
    candidates[scope(index, generic_name_of(events[index]))].push_back(index);
  const auto partners = [&](uint32_t index, std::string_view name) {
    const auto found = candidates.find(scope(index, name));
    std::vector<uint32_t> all = found == candidates.end() ? std::vector<uint32_t>() : found->second;
    // One of the same group was counted at the same times, so it is the best.
    std::ranges::stable_partition(all, [&](uint32_t other) { return leaders[other] == leaders[index]; });
    all.resize(std::min(all.size(), most_partners));
    return all;
  };
  for (const uint32_t index : shown) {
    const std::string name = generic_name_of(events[index]);
    for (const Rule& rule : metric_table)
      if (rule.event == name || (rule.event.empty() && bound_[index].empty()))
        bound_[index].push_back({&rule,
                                 rule.event.empty() ? events[index].scale : 1,
                                 {partners(index, rule.first), partners(index, rule.second)}});
  }
}

std::vector<Metric> MetricRules::of(uint32_t event, CountOf count_of, std::span<const double> elapsed) const {
  std::vector<Metric> metrics;
  for (const auto& [rule, scale, operands] : bound_[event]) {
    // Only the runs with the most of its operands count.
    Rule::Counts counts{};
    int best_rank = 0;
    std::optional<uint32_t> partner;
    for (size_t run = 0; run < elapsed.size(); ++run) {
      const std::optional<double> own = count_of(run, event);
      if (!own || (rule->first.empty() && elapsed[run] == 0)) continue;
      const Operand first = first_counted(operands[0], run, count_of);
      const Operand second = first_counted(operands[1], run, count_of);
      const int rank = (first.event ? 2 : 0) + (second.event ? 1 : 0);
      if (rank < best_rank) continue;
      if (std::exchange(best_rank, rank) < rank) counts = {};
      counts = {counts.own + scale * *own, counts.first + first.count, counts.second + second.count,
                counts.elapsed + elapsed[run]};
      partner = first.count > 0 ? first.event : second.event;
    }
    const bool has_partner = rule->first.empty() || counts.first > 0 || counts.second > 0;
    const Metric metric{rule->formula(counts), rule->label, rule->form, partner};
    if (has_partner && std::isfinite(metric.value))
      metrics.push_back(rule->event.empty() ? as_rate(metric) : metric);
  }
  return metrics;
}

}  // namespace perfmill
