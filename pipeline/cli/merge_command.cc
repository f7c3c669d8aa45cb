#include <ranges>

#include "core/base/file_lock.h"
#include "pipeline/cli/input_list.h"
#include "pipeline/cli/option_values.h"
#include "pipeline/cli/shared_options.h"
#include "stages/views/warnings.h"

namespace perfmill {
namespace {

class MergeCommand final : public Command {
 public:
  Help help() const override {
    return {"merge",
            "FILE... -o OUT.pmill [OPTIONS]",
            "Add recordings and stored profiles into one stored profile, which needs no binaries",
            {"host-*.data -o fleet.pmill --label build=1234", "perf.data --keep cpu,time -o run.pmill"}};
  }

  void add_options(Options& options, CommonOptions& common) override {
    options_ = &options;
    inputs_.add_option(options);
    options.positionals([&](const std::string& path) { inputs_.add(path); });
    options.value("--label", "KEY=VALUE",
                  "attach this to every input but a profile that is added to; may be repeated",
                  [&](const std::string& text) {
                    const auto [key, value] = parse_assignment("--label", text);
                    labels_[key] = value;
                  });
    options.value("--keep", "FIELDS",
                  "also keep: cpu, time, address, srcline, inline, weight, transaction, trace, cgroup_id, "
                  "code_page_size, branch, mem",
                  [&](const std::string& text) {
                    for (const std::string& word : parse_list(text)) keep_more(word, plan_);
                  });
    options.value("--time", "RANGE", "keep only START,STOP in seconds, or slices such as 10%/2",
                  [&](const std::string& text) { plan_.time_filter = TimeFilter(text); });
    add_time_quantum_option(options, plan_);
    add_stack_options(options, plan_);
    add_symbol_options(options, common);
    add_guest_options(options, nullptr, common.symbols);
  }

  std::vector<Path> input_paths() const override { return inputs_.paths(); }
  Plan plan(const InputTraits& /*traits*/) const override {
    Plan plan = plan_;
    if (options_->was_given("--time-quantum")) keep_more("time", plan);
    return plan;
  }
  Result result() const override { return Result::stored_profile; }

  void run(Run& run) override {
    if (run.common.output.empty() || run.out.is_terminal()) fail("name the stored profile with -o OUT.pmill");
    const bool is_in_place = std::ranges::any_of(
        input_paths(), [&](const Path& path) { return is_same_file(path, run.common.output); });
    // Or the later of two merges into one profile would undo the other.
    if (is_in_place)
      lock_.emplace(run.common.output, [&] {
        run.warn(fmt::format("waiting for another merge into {}", run.common.output.native()));
      });
    std::vector<Input> inputs = inputs_.inputs(run);
    const Plan wanted = plan_for(inputs, run);
    Profile& profile = run.analyze(inputs, wanted, [&](size_t index, Profile& part) {
      const bool is_added_to = inputs.size() > 1 && is_same_file(inputs[index].path(), run.common.output);
      for (InputInfo& input : part.inputs) {
        if (!is_added_to)
          for (const auto& [key, value] : labels_) input.labels[key] = value;
        if (input.has_counts()) options_->refuse_given({"--time"}, "the counts of " + input.name);
        if (wanted.time_filter.is_set())
          input.warnings.push_back(
              fmt::format("only the samples of --time {} are stored", wanted.time_filter.text()));
      }
    });
    if (const auto problem = failure_of([&] { check_intervals_agree(profile.inputs); }))
      note_loss(*problem + ", so perfmill stat could not show the counts", is_in_place, run);
    if (const std::optional<std::string> message = repeated_input_message(profile)) run.warn(*message);
    write_stored_profile(std::move(profile), run.common.symbols.demangle, run.out);
  }

 private:
  static void note_loss(const std::string& problem, bool is_for_good, Run& run) {
    if (is_for_good) fail("{}; name another output, so that it is not replaced", problem);
    run.warn(problem);
  }

  // What all the stored inputs keep stays, unless an option says otherwise.
  Plan plan_for(std::span<Input> inputs, Run& run) const {
    std::vector<std::optional<Plan>> stored;
    std::optional<Plan> common;
    for (Input& input : inputs) {
      const std::optional<Plan>& kept = stored.emplace_back(input.stored_plan());
      if (kept && common) common->narrow_to(*kept);
      if (kept && !common) common = kept;
    }
    Plan plan = this->plan({});
    if (!common) return plan;
    plan.cover(*common);
    plan.max_stack = common->max_stack;
    plan.inlines = common->inlines;
    plan.time_quantum = common->fields.has(Field::time) ? common->time_quantum : plan_.time_quantum;
    plan = with_given_limits(plan);
    for (const auto& [input, kept] : std::views::zip(inputs, stored)) {
      const std::vector<std::string> lost = lost_options(with_given_limits(kept.value_or(plan_)), plan);
      if (lost.empty()) continue;
      const std::string problem = fmt::format("{} loses {}, since another input was stored with less",
                                              input.name(), fmt::join(lost, ", "));
      note_loss(problem, is_same_file(input.path(), run.common.output), run);
    }
    return plan;
  }

  Plan with_given_limits(Plan plan) const {
    if (options_->was_given("--max-stack")) plan.max_stack = plan_.max_stack;
    if (options_->was_given("--time-quantum")) plan.time_quantum = plan_.time_quantum;
    if (plan_.inlines != Plan{}.inlines) plan.inlines = plan_.inlines;
    return plan;
  }

  const Options* options_ = nullptr;
  InputList inputs_;
  std::map<std::string, std::string> labels_;
  Plan plan_ = default_stored_plan();
  std::optional<FileLock> lock_;  // until the output has been replaced
};

}  // namespace

std::unique_ptr<Command> make_merge_command() { return std::make_unique<MergeCommand>(); }

}  // namespace perfmill
