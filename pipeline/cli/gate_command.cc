#include <ranges>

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
    const Runs old_runs(std::from_range, std::views::iota(size_t{0}, old_.size()));
    const GateResult result = judge_runs(rows, names_of(inputs), {&old_runs, 1}, gate_);
    if (const std::optional<std::string> message = repeated_input_message(rows.profile())) run.warn(*message);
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

std::unique_ptr<Command> make_gate_command() { return std::make_unique<GateCommand>(); }

}  // namespace perfmill
