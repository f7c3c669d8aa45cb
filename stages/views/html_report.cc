#include "stages/views/html_report.h"

#include <absl/container/flat_hash_map.h>

#include "stages/views/flame_graph.h"
#include "stages/views/input_facts.h"
#include "stages/views/stat_table.h"

namespace perfmill {
namespace {

// They keep the page quick for any recording.
constexpr size_t most_functions = 5000;
constexpr size_t most_neighbours = 25;

constexpr std::string_view report_script =
#include "stages/views/assets/report.js.inc"
    ;

// Functions by name and binary, with the calls between the heaviest.
class FunctionList {
 public:
  FunctionList(const Selection& rows, const NamedStacks& stacks, const std::vector<bool>& events)
      : stacks_(stacks), key_(name_key(stacks)), grouping_(rows, {&key_}, {.children = true}) {
    absl::flat_hash_map<uint32_t, Entry> sums;
    for (const Entry* each : grouping_.entries()) {
      const Entry& entry = *each;
      if (!events[entry.event]) continue;
      Entry& sum =
          sums.try_emplace(entry.frame_class, Entry{.frame = entry.frame, .frame_class = entry.frame_class})
              .first->second;
      sum.period += entry.period;
      sum.samples += entry.samples;
      sum.children += entry.children;
    }
    for (const auto& [frame_class, sum] : sums) functions_.push_back(sum);
    std::ranges::sort(functions_, {}, [&](const Entry& entry) {
      return std::tuple(~entry.children, ~entry.period, name_of(entry), dso_of(entry));
    });
    omitted_ = functions_.size() - std::min(functions_.size(), most_functions);
    functions_.resize(functions_.size() - omitted_);
  }

  std::string json() const {
    const auto calls = count_calls();
    std::vector<std::array<std::vector<std::pair<uint64_t, uint32_t>>, 2>> neighbours(functions_.size());
    for (const auto& [call, period] : calls) {
      neighbours[call.second][0].emplace_back(period, call.first);
      neighbours[call.first][1].emplace_back(period, call.second);
    }
    std::string text = fmt::format(R"("omitted":{},"functions":[)", omitted_);
    for (size_t index = 0; index < functions_.size(); ++index)
      append_data_row(text, DataFormat::json, index == 0, [&](DataRow& row) {
        const Entry& function = functions_[index];
        row.text("name", name_of(function));
        row.text("dso", printable(dso_of(function)));
        row.integer("self", function.period);
        row.integer("samples", function.samples);
        row.integer("total", function.children);
        row.number("callers", heaviest(neighbours[index][0]));
        row.number("callees", heaviest(neighbours[index][1]));
      });
    return text + ']';
  }

 private:
  using Calls = absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t>;  // by caller and callee

  static SortKey name_key(const NamedStacks& stacks) {
    return {.of_frame = true, .value = [&stacks](const KeyInput& input) {
              return KeyValue{stacks.name(input.frame),
                              input.profile.dictionary->dsos[input.profile.frame(input.frame).dso].name};
            }};
  }

  std::string_view name_of(const Entry& entry) const {
    return stacks_.profile().text(stacks_.name(entry.frame));
  }
  std::string_view dso_of(const Entry& entry) const {
    return stacks_.profile().dictionary->dso_name(stacks_.profile().frame(entry.frame));
  }

  static std::string heaviest(std::vector<std::pair<uint64_t, uint32_t>>& list) {
    std::ranges::sort(list, {}, [](const auto& each) { return std::pair(~each.first, each.second); });
    std::string text = "[";
    for (size_t index = 0; index < std::min(list.size(), most_neighbours); ++index)
      append_format(text, "{}[{},{}]", index == 0 ? "" : ",", list[index].second, list[index].first);
    return text + ']';
  }

  // A call that recursion repeats counts once for each sample.
  Calls count_calls() const {
    std::vector<uint32_t> place_of_class(grouping_.class_limit(), UINT32_MAX);
    for (uint32_t place = 0; place < functions_.size(); ++place)
      place_of_class[functions_[place].frame_class] = place;
    const auto places = tabulate<uint32_t>(place_of_class.size(), [&](size_t frame) {
      return place_of_class[grouping_.class_of(static_cast<FrameId>(frame))];
    });
    struct Sum {
      uint64_t period = 0;
      const Row* last_row = nullptr;
    };
    PerWorker<absl::flat_hash_map<uint64_t, Sum>> locals;
    for_each_block(stacks_.size(), 2048, [&](size_t begin, size_t end) {
      auto& sums = locals.local();
      for (size_t index = begin; index < end; ++index) {
        const Row& row = stacks_[index];
        const std::span<const FrameId> stack = NamedStacks::stack_of(row);
        for (size_t depth = 1; depth < stack.size(); ++depth) {
          const uint32_t caller = places[raw(stack[depth])];
          const uint32_t callee = places[raw(stack[depth - 1])];
          if (caller == UINT32_MAX || callee == UINT32_MAX) continue;
          if (Sum& sum = sums[uint64_t{caller} << 32 | callee]; std::exchange(sum.last_row, &row) != &row)
            sum.period += row.period;
        }
      }
    });
    Calls calls;
    for (const auto* sums : locals.all())
      for (const auto& [call, sum] : *sums)
        calls[{static_cast<uint32_t>(call >> 32), static_cast<uint32_t>(call)}] += sum.period;
    return calls;
  }

  const NamedStacks& stacks_;
  SortKey key_;
  Grouping grouping_;
  std::vector<Entry> functions_;
  size_t omitted_ = 0;
};

std::string lines_html(const std::vector<std::string>& lines) {
  std::string html = "<pre>";
  for (const std::string& line : lines) html += escape_markup(line) + '\n';
  return html + "</pre>";
}

std::string shadow_stats_html(const Selection& rows) {
  StringOutput text;
  if (rows.size() > 0) write_stat_table(*sampled_stat_table(rows, {}, 0), {}, text);
  if (const auto counted = counted_stat_table(rows.profile()); counted->run_count > 0) {
    constexpr size_t most_intervals = 20;
    counted->interval_count = std::min(counted->interval_count, most_intervals);
    write_stat_table(*counted, {}, text);
  }
  const std::vector<std::string_view> lines = split(text.text, "\n");
  return lines_html({lines.begin(), lines.end()});
}

}  // namespace

std::string_view html_style() {
  return
#include "stages/views/assets/page.css.inc"
      ;
}

std::string html_report(const Selection& rows, const ChosenEvent& event) {
  const Profile& profile = rows.profile();
  const NamedStacks stacks(rows, event.includes);
  Totals total;
  for (size_t index = 0; index < event.includes.size(); ++index)
    if (event.includes[index]) total.add(rows.counted[index]);
  std::vector<std::string> warnings = damage_messages(profile);
  std::ranges::move(warning_messages(profile), std::back_inserter(warnings));
  const InputInfo& first = profile.inputs.front();
  const std::string title = escape_markup(
      profile.inputs.size() == 1 ? first.name
                                 : fmt::format("{} and {} more", first.name, profile.inputs.size() - 1));
  const std::string others =
      event.others.empty() ? "" : fmt::format(" Other events: {}.", fmt::join(event.others, ", "));

  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{0} - perfmill</title><style>{1}</style></head><body>
<h1>{0}</h1><p class="facts">{2}</p>
{3}<h2>Functions</h2>
<p><input id="search" type="search" placeholder="Search functions and binaries" aria-label="Search"> <span id="count" class="facts"></span></p>
<div class="panes"><div class="scroll"><table id="functions"><thead><tr>
<th data-key="self">Self</th><th data-key="total">Total</th><th data-key="samples">Samples</th><th data-key="name">Function</th><th data-key="dso">Binary</th>
</tr></thead><tbody></tbody></table></div><div class="scroll" id="detail"></div></div>
<h2>Flame graph</h2>{4}
<h2>Shadow stats</h2>{5}
<script type="application/json" id="data">{{"total":{6},{7}}}</script>
<script>{8}</script></body></html>
)",
      title, html_style(),
      escape_markup(fmt::format("{} samples of {}; host {}; {}.{}", total.samples, event.name, first.hostname,
                                first.cpu_model, others)),
      warnings.empty() ? "" : R"(<div id="warnings" class="warning">)" + lines_html(warnings) + "</div>\n",
      flame_graph(stacks, {.title = event.name, .unit = event.name}), shadow_stats_html(rows), total.period,
      FunctionList(rows, stacks, event.includes).json(), report_script);
}

}  // namespace perfmill
