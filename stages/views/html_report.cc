#include "stages/views/html_report.h"

#include "core/base/text.h"
#include "stages/views/flame_graph.h"
#include "stages/views/function_list.h"
#include "stages/views/stat_table.h"
#include "stages/views/warnings.h"

namespace perfmill {
namespace {

constexpr std::string_view page_style =
#include "stages/views/assets/page.css.inc"
    ;
constexpr std::string_view report_script =
#include "stages/views/assets/report.js.inc"
    ;

std::string shadow_stats_html(const Selection& rows) {
  StringOutput text;
  if (rows.size() > 0) write_stat_table(*sampled_stat_table(rows, {}, 0), {}, text);
  const std::optional<std::string> failure = failure_of([&] {
    constexpr size_t most_intervals = 20;
    const auto counted = counted_stat_table(rows.profile());
    counted->part_count = std::min(counted->part_count, most_intervals);
    if (counted->run_count > 0) write_stat_table(*counted, {}, text);
  });
  if (failure) append_format(text.text, "The counts cannot be shown: {}\n", *failure);
  const std::vector<std::string_view> lines = split(text.text, "\n");
  return lines_html(lines);
}

}  // namespace

std::string page_start(std::string_view title) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{0} - perfmill</title><style>{1}</style></head><body>
<h1>{0}</h1>)",
                     escape_markup(title), page_style);
}

std::string html_report(const Selection& rows, const ChosenEvent& event) {
  const Profile& profile = rows.profile();
  const NamedStacks stacks(rows, event.includes);
  const Totals total = event.sum_of(rows.counted);
  std::vector<std::string> warnings = damage_messages(profile.inputs);
  warnings.append_range(warning_messages(profile));
  const InputInfo& first = profile.inputs.front();
  const std::string title = profile.inputs.size() == 1
                                ? first.name
                                : fmt::format("{} and {} more", first.name, profile.inputs.size() - 1);
  const uint64_t shown = event.sum_of(rows.shown).samples;
  const std::string filtered =
      shown == total.samples ? "" : fmt::format(", of which the filters keep {}", shown);
  const std::string others =
      event.others.empty() ? "" : fmt::format(" Other events: {}.", fmt::join(event.others, ", "));

  return fmt::format(
      R"({}<p class="facts">{}</p>
{}<h2>Functions</h2>
<p><input id="search" type="search" placeholder="Search functions and binaries" aria-label="Search"> <span id="count" class="facts"></span></p>
<div class="panes"><div class="scroll"><table id="functions"><thead><tr>
<th data-key="self">Self</th><th data-key="total">Total</th><th data-key="samples">Samples</th><th data-key="name">Function</th><th data-key="dso">Binary</th>
</tr></thead><tbody></tbody></table></div><div class="scroll" id="detail"></div></div>
<h2>Flame graph</h2><div class="from-root">{}</div>
<h2>Shadow stats</h2>{}
<script type="application/json" id="data">{{"total":{},{}}}</script>
<script>{}</script></body></html>
)",
      page_start(title),
      escape_markup(fmt::format("{} samples of {}{}; host {}; {}.{}", total.samples, event.name, filtered,
                                first.hostname, first.cpu_model, others)),
      warnings.empty() ? "" : R"(<div id="warnings" class="warning">)" + lines_html(warnings) + "</div>\n",
      flame_graph(stacks, {.title = event.name, .unit = event.name, .whole = total.period}),
      shadow_stats_html(rows), total.period, function_list_json(rows, stacks, event.includes), report_script);
}

}  // namespace perfmill
