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
    options.value("--keep", "FIELDS", fmt::format("also keep: {}", fmt::join(keep_words(), ", ")),
                  [&](const std::string& text) {
                    for (const std::string& word : parse_list(text)) {
                      keep_more(word, plan_);
                      keeps_inlines_ |= word == "inline";
                    }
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

  void check_options(const Options& options) const override {
    if (keeps_inlines_) options.refuse_given({"--no-inline"}, "--keep inline");
  }

  void run(Run& run) override {
    if (run.common.output.empty() || run.out.is_terminal()) fail("name the stored profile with -o OUT.pmill");
    std::vector<Input> inputs = inputs_.inputs(run);
    const bool is_in_place =
        std::ranges::any_of(inputs, [&](const Input& input) { return is_output(input, run); });
    // Or the later of two merges into one profile would undo the other.
    if (is_in_place)
      lock_.emplace(run.common.output, [&] {
        run.warn(fmt::format("waiting for another merge into {}", run.common.output.native()));
      });
    const auto is_added_to = [&](const Input& input) { return inputs.size() > 1 && is_output(input, run); };
    Plan wanted = plan_for(inputs, run);
    if (is_in_place && wanted.time_filter.is_set())
      for (const Input& input : inputs)
        wanted.time_filter_by_input.push_back(is_added_to(input) ? TimeFilter() : wanted.time_filter);
    std::vector<size_t> files;
    Profile& profile = run.analyze(inputs, wanted, [&](size_t index, Profile& part) {
      files.insert(files.end(), part.inputs.size(), index);
      if (!is_added_to(inputs[index])) mark_with_options(part.inputs);
    });
    if (const auto problem = failure_of([&] { check_intervals_agree(profile.inputs); }))
      note_loss(*problem + ", so perfmill stat could not show the counts", is_in_place, run);
    if (const std::optional<std::string> message = repeated_input_message(profile, files)) run.warn(*message);
    write_stored_profile(std::move(profile), run.common.symbols.demangle, run.out);
  }

 private:
  static bool is_output(const Input& input, const Run& run) {
    return is_same_file(input.path(), run.common.output);
  }

  static void note_loss(const std::string& problem, bool is_for_good, Run& run) {
    if (is_for_good) fail("{}; name another output, so that it is not replaced", problem);
    run.warn(problem);
  }

  void mark_with_options(std::span<InputInfo> inputs) const {
    for (InputInfo& input : inputs) {
      for (const auto& [key, value] : labels_) input.labels[key] = value;
      if (input.has_counts()) options_->refuse_given({"--time"}, "the counts of " + input.name);
      if (plan_.time_filter.is_set())
        input.warnings.push_back(
            fmt::format("only the samples of --time {} are stored", plan_.time_filter.text()));
    }
  }

  // A profile without samples could give anything, so it narrows nothing, and adds only where no other has a
  // say.
  static std::optional<Plan> kept_by_all(std::span<const std::optional<Input::StoredPlan>> stored) {
    std::optional<Plan> common;
    std::optional<Plan> of_empty;
    for (const std::optional<Input::StoredPlan>& each : stored) {
      if (each && each->has_rows) {
        common = common.value_or(each->plan);
        common->narrow_to(each->plan);
      } else if (each) {
        of_empty = of_empty.value_or(default_stored_plan());
        of_empty->cover(each->plan);
      }
    }
    return common ? common : of_empty;
  }

  // What all the stored inputs keep stays, unless an option says otherwise.
  Plan plan_for(std::span<Input> inputs, Run& run) const {
    const auto stored = inputs | std::views::transform(&Input::stored_plan) | std::ranges::to<std::vector>();
    Plan wanted = plan({});
    const std::optional<Plan> common = kept_by_all(stored);
    if (!common) return wanted;
    wanted.cover(*common);
    wanted.max_stack = common->max_stack;
    wanted.inlines = common->inlines;
    wanted.time_quantum = common->fields.has(Field::time) ? common->time_quantum : plan_.time_quantum;
    wanted = with_given_limits(wanted);
    for (const auto& [input, kept] : std::views::zip(inputs, stored)) {
      if (kept && !kept->has_rows) continue;
      const std::vector<std::string> lost =
          lost_options(with_given_limits(kept ? kept->plan : plan_), wanted);
      if (lost.empty()) continue;
      const std::string problem = fmt::format("{} loses {}, since another input was stored with less",
                                              input.name(), fmt::join(lost, ", "));
      note_loss(problem, is_output(input, run), run);
    }
    return wanted;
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
  bool keeps_inlines_ = false;
  std::optional<FileLock> lock_;  // until the output has been replaced
};

}  // namespace

std::unique_ptr<Command> make_merge_command() { return std::make_unique<MergeCommand>(); }

}  // namespace perfmill
