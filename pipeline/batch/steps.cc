#include "pipeline/batch/steps.h"

#include "pipeline/cli/command_line.h"
#include "pipeline/cli/output_guard.h"
#include "stages/views/event_choice.h"
#include "stages/views/grouping.h"

namespace perfmill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GateOptions, fail_above, confidence, min_samples, ignore, metric, event,
                                   includes_kernel)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JunitCase, group, name, outcome, message)

void Steps::view(const std::vector<std::string>& command, const std::optional<StoredFile>& baseline,
                 const StoredFile& profile, const Path& file) {
  std::map<Path, std::string> names{{profile.path, "tonight"}};
  if (baseline) names.emplace(baseline->path, "baseline");
  CommandLine line(CommandLine::command_named(command.front()));
  try {
    std::vector<std::string> arguments{"--output", output_ / file};
    arguments.append_range(view_arguments(command, baseline ? baseline->path : "", profile.path));
    line.parse(arguments, job_folder_);
    const std::string key = digest_of(
        Json{command, line.options().lists_read(), baseline ? baseline->digest : "", profile.digest, file});
    if (const Json written = cache_.load(key);
        !written.is_null() && written == digest_of_file(output_ / file))
      return;
    // Damage and warnings were reported when the inputs were read.
    StringOutput unheard;
    line.run({unheard, unheard}, names);
    cache_.store(key, digest_of_file(output_ / file));
  } catch (...) {
    remove_stale(command, file);
    throw;
  }
}

GateOutcome Steps::gate(const BaselineRuns& baseline, std::span<const StoredFile> runs,
                        const GateOptions& options, const std::string& group) {
  using enum GateOutcome::Verdict;
  const Json judged = remember_verdict(baseline, runs, options, true);
  GateOutcome outcome{.verdict = judged.at("details").at("passed") ? passed : regressed,
                      .text = judged.at("text"),
                      .details = judged.at("details"),
                      .cases = judged.at("cases"),
                      .has_kernel_grown = judged.at("details").at("kernel_growth_percent").is_number()};
  if (judged.at("details").at("in_doubt")) outcome.verdict = in_doubt;
  for (JunitCase& each : outcome.cases) each.group = group + ".gate";
  return outcome;
}

void Steps::check_runs(std::span<const StoredFile> runs, const GateOptions& options) {
  BaselineRuns first;
  if (!runs.empty()) first.add_night(std::vector(options.least_runs() - 1, runs.front()));
  // Callers, which are most of the cost, decide only whom a sample counts for.
  remember_verdict(first, runs, options, false);
}

Json Steps::remember_verdict(const BaselineRuns& baseline, std::span<const StoredFile> runs,
                             const GateOptions& options, bool with_stacks) {
  if (runs.empty()) fail("none of its inputs is whole");
  std::vector<StoredFile> files = baseline.files;
  files.append_range(runs);
  Json dependencies{options, baseline.nights, with_stacks};
  for (const StoredFile& file : files) dependencies.push_back({file.digest, file.name});
  return cache_.remember(dependencies, [&] { return judge(files, baseline.nights, options, with_stacks); });
}

Profile Steps::read_apart(std::span<const StoredFile> files, const Plan& plan) const {
  Session session({});
  configure(session, common_);
  std::vector<Input> inputs;
  for (const StoredFile& file : files) inputs.emplace_back(file.path);
  return analyze(inputs, plan, session, keep_apart);
}

Json Steps::judge(std::span<const StoredFile> files, std::span<const Runs> old_nights,
                  const GateOptions& options, bool with_stacks) const {
  Plan plan;
  options.add_needs(plan);
  plan.stacks = with_stacks;
  const Profile profile = read_apart(files, plan);
  const std::vector names(std::from_range, files | std::views::transform(&StoredFile::name));
  const GateResult result = judge_runs(Selection(profile, {}), names, old_nights, options);
  return {{"text", gate_report(result, GateFormat::text)},
          {"details", Json::parse(gate_report(result, GateFormat::json))},
          {"cases", gate_cases(result, "")}};
}

void Steps::add_top_functions(const StoredFile& profile, const std::string& event, Night& night) {
  const Json top = cache_.remember(Json{"top functions", profile.digest, event},
                                   [&] { return top_functions(profile, event); });
  top.at("event").get_to(night.event);
  top.at("period").get_to(night.period);
  top.at("functions").get_to(night.functions);
}

Json Steps::top_functions(const StoredFile& stored, const std::string& wanted) const {
  constexpr double least_percent = 0.2;
  const SortKey* symbol = find_sort_key("symbol");
  Plan plan;
  symbol->add_needs(plan);
  const Profile profile = read_apart({&stored, 1}, plan);
  const Selection rows(profile, {});
  ChosenEvent event = choose_event(profile.events, rows.shown, "");
  // A night that lacks it is the gate's to refuse.
  failure_of([&] { event = choose_event(profile.events, rows.shown, wanted); });
  const uint64_t period = event.sum_of(rows.counted).period;
  std::map<std::string, uint64_t> functions;
  for (const Grouping grouping(rows, {symbol}, {}); const Entry* entry : grouping.entries())
    if (const Frame& frame = profile.frame(entry->frame); event.includes[entry->event] &&
                                                          frame.is_resolved() &&
                                                          percent_of(entry->period, period) >= least_percent)
      functions[printable(profile.text(frame.symbol))] += entry->period;
  return {{"event", event.name}, {"period", period}, {"functions", functions}};
}

void Steps::write(const Path& file, std::string_view text) const {
  check_replaceable(output_ / file, Command::Result::view);
  write_if_changed(output_ / file, text);
}

void Steps::discard(const Path& file) const {
  failure_of([&] {
    check_replaceable(output_ / file, Command::Result::view);
    if (is_regular_file(output_ / file)) remove(output_ / file);
  });
}

// An earlier night's file must not pass for tonight's.
void Steps::remove_stale(const std::vector<std::string>& command, const Path& file) const {
  if (!is_regular_file(output_ / file)) return;
  CommandLine line(CommandLine::command_named(command.front()));
  // That may be what went wrong, and what was read so far still tells which lists it names.
  failure_of([&] { line.parse(std::span(command).subspan(1), job_folder_); });
  check_output(line.command(), line.options(), {.output = output_ / file});
  remove(output_ / file);
}

}  // namespace perfmill
