#include "pipeline/cli/shared_options.h"
#include "stages/views/gate.h"
#include "stages/views/warnings.h"

namespace perfmill {
namespace {

class GateCommand final : public Command {
 public:
  Help help() const override {
    return {"gate",
            "--old FILE... --new FILE... [OPTIONS]",
            "Say whether new runs are slower than old ones; exit status 1 if they are",
            {"--old base-*.pmill --new run-*.data",
             "--old a1 a2 a3 --new b1 b2 b3 --fail-above 10 --format junit -o gate.xml"}};
  }

  void add_options(Options& options, CommonOptions& common) override {
    options.values("--old", "FILE", "the baseline, one run of the same work in each",
                   [&](const std::string& path) { old_.emplace_back(path); });
    options.values("--new", "FILE", "the runs to judge",
                   [&](const std::string& path) { new_.emplace_back(path); });
    options.choice("--format", {"text", "json", "markdown", "junit"},
                   "the form of the verdict (default: text)", format_);
    add_gate_options(options, gate_);
    add_max_stack_option(options, plan_);
    add_filter_options(options, filters_, plan_, FilterLetters::report);
    add_symbol_options(options, common);
    add_guest_options(options, &filters_, common.symbols);
  }

  std::vector<Path> input_paths() const override {
    std::vector<Path> paths = old_;
    paths.append_range(new_);
    return paths;
  }

  void run(Run& run) override {
    if (old_.empty() || new_.empty()) fail("name the runs with --old FILE... and --new FILE...");
    gate_.add_needs(plan_);
    filters_.add_needs(plan_);
    std::vector<Input> inputs = run.inputs(input_paths());
    const Selection rows(run.analyze(inputs, plan_, keep_apart), filters_);
    if (const std::optional<std::string> message = hidden_guests_message(rows)) run.warn(*message);
    const GateResult result = judge_runs(rows, names_of(inputs), old_.size(), gate_);
    if (!result.passed()) run.note(ExitStatus::gate_failed);
    run.out.write(gate_report(result, format_));
  }

 private:
  std::vector<Path> old_, new_;
  GateFormat format_ = GateFormat::text;
  GateOptions gate_;
  Filters filters_;
  Plan plan_;
};

}  // namespace

void add_gate_options(Options& options, GateOptions& gate) {
  options.number<double>("--fail-above", "the growth, in percent, that is tolerated (default: 5)",
                         gate.fail_above, 0, 1e6);
  options.value("--confidence", "P", "that no function fails by chance, as 0.99 or 99 (default: 0.99)",
                [&gate](const std::string& text) {
                  const double value = parse_number<double>(text).value_or(0);
                  gate.confidence = value > 1 ? value / 100 : value;
                  if (!(gate.confidence >= 0.5 && gate.confidence < 1))
                    fail("--confidence takes a probability from 0.5 to below 1, not '{}'", text);
                });
  options.number<uint64_t>("--min-samples",
                           "judge functions that have this many samples in some run (default: 100)",
                           gate.min_samples, 1, UINT64_MAX);
  options.value("--ignore", "REGEX", "do not judge these functions; may be repeated",
                [&gate](const std::string& pattern) { gate.ignore.push_back(pattern); });
  options.choice("--metric", {"period", "share"},
                 "period for runs of fixed work (default), share for runs of fixed duration", gate.metric);
  options.text("-e,--event", "NAME", "the event to judge (default: the first that has samples)", gate.event);
  options.flag("--kernel", "judge kernel functions too", gate.includes_kernel);
}

std::unique_ptr<Command> make_gate_command() { return std::make_unique<GateCommand>(); }

}  // namespace perfmill
