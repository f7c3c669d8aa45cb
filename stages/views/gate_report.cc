// A gate's result, for people and for programs.
#include "stages/views/data_writer.h"
#include "stages/views/gate.h"
#include "stages/views/junit.h"

namespace perfmill {
namespace {

using Outcome = FunctionVerdict::Outcome;

std::string_view outcome_name(Outcome outcome) {
  return std::array{"regressed", "moved", "too noisy", "passed"}[raw(outcome)];
}

std::string old_runs_text(const Difference& change, const GateResult& result) {
  const size_t count = change.old_runs.size();
  return count == result.old_runs
             ? ""
             : fmt::format(" against {} of the old runs, since the others had another speed", count);
}

// "+15.2% (+12.0% to +18.4%)".
std::string change_text(const FunctionVerdict& function, const GateResult& result) {
  const Difference& change = function.change;
  const auto percent = [&](double amount) {
    return fmt::format("{:+.1f}%", change.percent_of_old(amount).value_or(0));
  };
  // A percentage of a few samples would say nothing.
  if (change.old_mean <= change.new_mean / 100) {
    const double unit = result.counts_nanoseconds ? 1e6 : 1;
    return fmt::format("from {:.4g} to {:.4g}{}", change.old_mean / unit, change.new_mean / unit,
                       result.counts_nanoseconds ? " ms" : "");
  }
  if (!std::isfinite(change.margin)) return percent(change.growth());
  return fmt::format("{} ({} to {}){}{}", percent(change.growth()), percent(change.growth() - change.margin),
                     percent(change.growth() + change.margin),
                     change.lacks_slowest_run ? " without its slowest run" : "",
                     old_runs_text(change, result));
}

std::string path_text(const FunctionVerdict& function) {
  constexpr size_t most_frames = 8;
  const std::span all(function.call_path);
  return fmt::format("{}{}", all.size() > most_frames ? "... > " : "",
                     fmt::join(all.last(std::min(all.size(), most_frames)), " > "));
}

std::string noise_text(const FunctionVerdict& function) {
  const std::optional<double> least = function.change.percent_of_old(function.change.allowance());
  return least && std::isfinite(*least) ? fmt::format("only {:+.1f}% or more would show", *least)
                                        : "more runs are needed";
}

std::optional<double> overall_percent(const GateResult& result) {
  return result.overall.and_then([](const Difference& pace) { return pace.percent_of_old(pace.growth()); });
}

std::string overall_text(const GateResult& result) {
  const std::optional<double> percent = overall_percent(result);
  const std::string change = percent ? fmt::format("changed by {:+.1f}%", *percent) : "had no time before";
  if (result.is_excused_overall())
    return fmt::format("the median function {}, which is within the runs' noise", change);
  return fmt::format("the median function {}{}; {}% is allowed", change,
                     old_runs_text(result.overall.value(), result), result.options.fail_above);
}

constexpr std::string_view doubt_text = "In doubt: these runs may be slower all the same";

std::string kernel_text(double percent) {
  return fmt::format("Not judged: the kernel added {:.1f}% to a run; see --kernel", percent);
}

std::string section_heading(Outcome outcome, const GateOptions& options) {
  if (outcome == Outcome::regressed) return "Regressed";
  if (outcome == Outcome::moved) return "Grew by no more than was saved elsewhere, as with inlining";
  return fmt::format("Too noisy to show a change of {}%", options.fail_above);
}

std::string summary_text(const GateResult& result) {
  return fmt::format("{} of {} functions regressed ({} of {}; {} old and {} new runs; {:.10g}% confidence)",
                     std::ranges::count(result.functions, Outcome::regressed, &FunctionVerdict::outcome),
                     result.functions.size(), result.options.metric_name(), printable(result.event),
                     result.old_runs, result.new_runs, 100 * result.options.confidence);
}

std::string gate_text(const GateResult& result) {
  std::string text = fmt::format("{}: {}\n", result.passed() ? "PASS" : "FAIL", summary_text(result));
  if (result.overall)
    append_format(text, "{}: {}\n", result.is_slower_overall() ? "Slower overall" : "Overall",
                  overall_text(result));
  if (result.is_doubtful()) append_format(text, "{}\n", doubt_text);
  if (result.kernel_growth_percent) append_format(text, "{}\n", kernel_text(*result.kernel_growth_percent));
  Outcome section = Outcome::passed;
  for (const FunctionVerdict& function : result.functions) {
    if (function.outcome == Outcome::passed) break;
    if (std::exchange(section, function.outcome) != function.outcome)
      append_format(text, "\n{}:\n", section_heading(section, result.options));
    append_format(text, "  {}  {}", function.name, change_text(function, result));
    if (section == Outcome::too_noisy) text += "; " + noise_text(function);
    if (!function.call_path.empty() && function.call_path != std::vector{function.name})
      text += "\n      grew most in: " + path_text(function);
    text += '\n';
  }
  return text;
}

// In a code element with entities, nothing in a name can be taken for Markdown or HTML.
std::string markdown_code(std::string_view text) {
  std::string code = "<code>";
  for (const char character : text) {
    const bool is_markup = std::string_view("&<>|`*_[]\\~$@#!:").contains(character);
    code += is_markup ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return code + "</code>";
}

std::string gate_markdown(GateResult result) {
  result.event = markdown_code(printable(result.event));
  std::string text = fmt::format("**{}**: {}\n", result.passed() ? "PASS" : "FAIL", summary_text(result));
  if (result.overall)
    append_format(text, "\n{}: {}\n", result.is_slower_overall() ? "**Slower overall**" : "Overall",
                  overall_text(result));
  if (result.is_doubtful()) append_format(text, "\n{}\n", doubt_text);
  if (result.kernel_growth_percent) append_format(text, "\n{}\n", kernel_text(*result.kernel_growth_percent));
  if (result.functions.front().outcome != Outcome::passed)
    text += "\n| Function | Verdict | Change | Notes |\n|---|---|---|---|\n";
  for (const FunctionVerdict& function : result.functions)
    if (function.outcome != Outcome::passed)
      append_format(
          text, "| {} | {} | {} | {} |\n", markdown_code(function.name),
          function.outcome == Outcome::regressed ? "**regressed**" : outcome_name(function.outcome),
          change_text(function, result),
          function.has_grown() ? "grew most in " + markdown_code(path_text(function)) : noise_text(function));
  return text;
}

std::string gate_json(const GateResult& result) {
  std::string functions = "[";
  for (const FunctionVerdict& function : result.functions)
    append_data_row(functions, DataFormat::json, &function == result.functions.data(), [&](DataRow& row) {
      const Difference& change = function.change;
      row.text("name", function.name);
      row.text("verdict", outcome_name(function.outcome));
      row.real("old_mean", change.old_mean);
      row.real("new_mean", change.new_mean);
      row.real("change_percent", change.percent_of_old(change.growth()));
      row.real("low_percent", change.percent_of_old(change.growth() - change.margin));
      row.real("high_percent", change.percent_of_old(change.growth() + change.margin));
      row.integer("old_runs", change.old_runs.size());
      row.boolean("without_slowest_run", change.lacks_slowest_run);
      row.json("call_path", json_array(function.call_path));
    });
  std::string text = "{";
  DataRow row(text, DataFormat::json);
  row.boolean("passed", result.passed());
  row.boolean("in_doubt", result.is_doubtful());
  row.text("event", result.event);
  row.text("metric", result.options.metric_name());
  row.integer("old_runs", result.old_runs);
  row.integer("new_runs", result.new_runs);
  row.real("overall_change_percent", overall_percent(result));
  row.boolean("slower_overall", result.is_slower_overall());
  row.real("kernel_growth_percent", result.kernel_growth_percent);
  row.json("functions", functions + ']');
  return text + "}\n";
}

}  // namespace

std::vector<JunitCase> gate_cases(const GateResult& result, const std::string& group) {
  using Junit = JunitCase::Outcome;
  std::vector<JunitCase> cases;
  if (result.overall) cases.push_back({group, "overall", Junit::passed, overall_text(result)});
  if (result.is_excused_overall()) cases.back().outcome = Junit::skipped;
  if (result.is_slower_overall()) cases.back().outcome = Junit::failure;
  if (result.is_doubtful()) cases.push_back({group, "doubt", Junit::skipped, std::string(doubt_text)});
  if (result.kernel_growth_percent)
    cases.push_back({group, "kernel", Junit::skipped, kernel_text(*result.kernel_growth_percent)});
  for (const FunctionVerdict& function : result.functions) {
    JunitCase& added =
        cases.emplace_back(JunitCase{group, function.name, Junit::passed, change_text(function, result)});
    if (function.outcome == Outcome::regressed)
      added = {group, function.name, Junit::failure, added.message + "; grew most in " + path_text(function)};
    if (function.outcome == Outcome::moved)
      added = {group, function.name, Junit::skipped, added.message + "; no more than was saved elsewhere"};
    if (function.outcome == Outcome::too_noisy)
      added = {group, function.name, Junit::skipped, added.message + "; too noisy: " + noise_text(function)};
  }
  return cases;
}

std::string gate_report(const GateResult& result, GateFormat format) {
  if (format == GateFormat::junit) return junit_xml("perfmill gate", gate_cases(result, result.event));
  if (format == GateFormat::json) return gate_json(result);
  return format == GateFormat::markdown ? gate_markdown(result) : gate_text(result);
}

}  // namespace perfmill
