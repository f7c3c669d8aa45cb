#include "pipeline/batch/night_report.h"

#include <ranges>

#include "core/base/text.h"
#include "stages/views/html_report.h"

namespace perfmill {
namespace {

using Verdict = GateOutcome::Verdict;

std::string problem_of(const ItemResult& input) {
  return input.error + fmt::to_string(fmt::join(input.damage, "; "));
}

Json views_json(std::span<const ViewOutcome> views) {
  Json json = Json::array();
  for (const ViewOutcome& view : views)
    json.push_back({{"file", view.file},
                    {"status", view.is_skipped ? "skipped" : (view.error.empty() ? "written" : "failed")},
                    {"error", view.error}});
  return json;
}

Json input_json(const std::string& name, const ItemResult& input) {
  return {{"name", name},
          {"status", !input.error.empty() ? "failed" : (input.damage.empty() ? "read" : "damaged")},
          {"error", problem_of(input)},
          {"repeats", input.repeats},
          {"warnings", input.warnings},
          {"samples", input.samples},
          {"lost_samples", input.lost_samples},
          {"lost_records", input.lost_records},
          {"recorded_at", input.recorded},
          {"duration_ns", input.duration},
          {"digest", input.digest}};
}

// Names are plain, so they need no escaping in a link.
std::string views_html(std::span<const ViewOutcome> views) {
  std::string html;
  for (const ViewOutcome& view : views) {
    if (!view.error.empty())
      append_format(html, R"(<span class="failed">{}: {}</span> )", view.file, escape_markup(view.error));
    if (view.error.empty() && !view.is_skipped)
      append_format(html, R"(<a href="{}">{}</a> )", view.file, base_name(view.file));
  }
  return html.empty() ? "" : "<p>" + html + "</p>\n";
}

// From zero, so that noise looks like noise.
std::string sparkline(std::span<const Night> nights, const std::string& function) {
  constexpr double width = 300;
  constexpr double height = 26;
  const auto value = [&](const Night& night) {
    return night.functions.contains(function)
               ? static_cast<double>(night.functions.at(function)) /
                     static_cast<double>(std::max<size_t>(night.runs.size(), 1))
               : 0;
  };
  const double most = std::max(value(*std::ranges::max_element(nights, {}, value)), 1.0);
  std::string line;
  std::string dots;
  for (size_t index = 0; index < nights.size(); ++index) {
    const double x = width - 4 -
                     static_cast<double>(nights.size() - 1 - index) * (width - 8) /
                         static_cast<double>(std::max<size_t>(nights.size() - 1, 1));
    const double y = height - 3 - (height - 6) * value(nights[index]) / most;
    append_format(line, "{:.1f},{:.1f} ", x, y);
    append_format(dots,
                  R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5" fill="{}"><title>{}: {:.0f}</title></circle>)",
                  x, y, nights[index].passed ? "#1a56b0" : "#b3261e", escape_markup(nights[index].name),
                  value(nights[index]));
  }
  return fmt::format(
      R"(<svg width="{}" height="{}"><polyline points="{}" fill="none" stroke="#1a56b0"/>{}</svg>)", width,
      height, line, dots);
}

std::string trend_html(std::span<const Night> nights) {
  constexpr size_t most_functions = 10;
  if (nights.empty()) return "";
  const Night& tonight = nights.back();
  std::vector<std::pair<std::string, uint64_t>> heaviest(tonight.functions.begin(), tonight.functions.end());
  if (heaviest.empty()) return "";
  std::ranges::stable_sort(heaviest, std::greater{}, [](const auto& function) { return function.second; });
  heaviest.resize(std::min(heaviest.size(), most_functions));
  std::string html = fmt::format(
      R"(<table class="trend"><tr><th>Self</th><th>Function</th><th>{} per run, over {} night{}</th></tr>)",
      escape_markup(tonight.event), nights.size(), nights.size() == 1 ? "" : "s");
  for (const auto& [function, period] : heaviest)
    append_format(html, "\n<tr><td class=\"number\">{:.2f}%</td><td class=\"name\">{}</td><td>{}</td></tr>",
                  percent_of(period, tonight.period), escape_markup(function), sparkline(nights, function));
  return html + "</table>\n";
}

std::string verdict_html(Verdict verdict) {
  return fmt::format(R"(<span class="{}">{}</span>)", verdict >= Verdict::in_doubt ? "failed" : "passed",
                     verdict_name(verdict));
}

// What the verdict alone would hide.
std::vector<std::string> caveats_of(const GroupOutcome& group) {
  std::vector<std::string> caveats = group.warnings;
  for (const ItemResult& input : group.inputs | std::views::values)
    if (!problem_of(input).empty()) caveats.push_back(problem_of(input));
  return caveats;
}

std::string summary_html(std::span<const GroupOutcome> groups) {
  if (groups.size() < 2) return "";
  std::string html = "<ul>\n";
  for (const GroupOutcome& group : groups) {
    const size_t count = caveats_of(group).size();
    append_format(html, "<li><a href=\"#{0}\">{0}</a> {1}{2}</li>\n", group.name,
                  verdict_html(group.gate.verdict),
                  count == 0 ? "" : fmt::format(", with {} warning{}", count, count == 1 ? "" : "s"));
  }
  return html + "</ul>\n";
}

std::string input_warnings_html(const GroupOutcome& group) {
  std::vector<std::string> lines;
  for (const auto& [name, input] : group.inputs) {
    if (!input.warnings.empty()) lines.push_back(name + ':');
    for (const std::string& warning : input.warnings) lines.push_back("  " + warning);
  }
  return lines.empty()
             ? ""
             : fmt::format(
                   "<details><summary>Lost samples, missing symbols and the like</summary>{}</details>\n",
                   lines_html(lines));
}

std::string group_html(const GroupOutcome& group) {
  uint64_t samples = 0;
  for (const ItemResult& input : group.inputs | std::views::values)
    if (input.repeats.empty()) samples += input.samples;
  std::string html =
      fmt::format("<h2 id=\"{0}\">{0} {1}</h2>\n<p class=\"facts\">{2} inputs, {3} samples{4}{5}</p>\n",
                  group.name, verdict_html(group.gate.verdict), group.inputs.size(), samples,
                  group.gate.baseline.empty() ? "" : "; baseline: ",
                  escape_markup(fmt::to_string(fmt::join(group.gate.baseline, ", "))));
  if (const std::vector<std::string> caveats = caveats_of(group); !caveats.empty())
    append_format(html, "<div class=\"warning\">{}</div>\n", lines_html(caveats));
  html += lines_html(split(group.gate.text, "\n")) + '\n' + input_warnings_html(group) +
          views_html(group.views) + trend_html(group.nights);
  if (!group.views.empty() && group.views.front().error.empty() && !group.views.front().is_skipped)
    append_format(html,
                  "<div class=\"from-root\"><object data=\"{}\" type=\"image/svg+xml\"></object></div>\n",
                  group.views.front().file);
  return html;
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  return std::array{
      "not gated", "no baseline", "passed", "accepted", "in doubt", "regressed", "error"}[raw(verdict)];
}

std::string manifest_json(const NightOutcome& night) {
  Json groups = Json::array();
  for (const GroupOutcome& group : night.groups) {
    Json inputs = Json::array();
    for (const auto& [name, input] : group.inputs) inputs.push_back(input_json(name, input));
    groups.push_back({{"name", group.name},
                      {"inputs", inputs},
                      {"warnings", group.warnings},
                      {"verdict", verdict_name(group.gate.verdict)},
                      {"baseline", group.gate.baseline},
                      {"gate", group.gate.details},
                      {"views", views_json(group.views)}});
  }
  return json_text({{"job", night.job},
                    {"night", night.night},
                    {"exit_status", night.exit_status},
                    {"groups", groups},
                    {"views", views_json(night.views)}});
}

std::string night_junit(const NightOutcome& night) {
  std::vector<JunitCase> cases;
  const auto add = [&](const std::string& group, const std::string& name, const std::string& problem) {
    cases.push_back(
        {group, name, problem.empty() ? JunitCase::Outcome::passed : JunitCase::Outcome::error, problem});
  };
  for (const GroupOutcome& group : night.groups) {
    for (const auto& [name, input] : group.inputs) add(group.name + ".inputs", name, problem_of(input));
    cases.append_range(group.gate.cases);
    for (const ViewOutcome& view : group.views) add(group.name + ".views", view.file, view.error);
  }
  for (const ViewOutcome& view : night.views) add("views", view.file, view.error);
  return junit_xml(night.job, cases);
}

std::string index_html(const NightOutcome& night) {
  std::string html = fmt::format(R"({}<p class="facts">{}; <a href="manifest.json">manifest</a></p>
{})",
                                 page_start(night.job), night.night, views_html(night.views));
  html += summary_html(night.groups);
  for (const GroupOutcome& group : night.groups) html += group_html(group);
  return html + "</body></html>\n";
}

}  // namespace perfmill
