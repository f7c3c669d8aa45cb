#include "pipeline/cli/shared_options.h"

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
    options.value("--label", "KEY=VALUE", "attach this to every input; may be repeated",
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
    add_time_options(options, plan_);
    add_stack_options(options, plan_);
    add_symbol_options(options, common);
    add_guest_options(options, unused_filters_, common.symbols);
  }

  std::vector<Path> input_paths() const override { return inputs_.paths(); }
  Plan plan(const InputTraits& /*traits*/) const override { return plan_; }
  bool stores_result() const override { return true; }

  void run(Run& run) override {
    if (run.common.output.empty()) fail("name the stored profile with -o OUT.pmill");
    std::vector<Input> inputs = run.inputs(input_paths());
    Profile& profile = run.analyze(inputs, plan_for(inputs, run), [&](size_t /*index*/, Profile& part) {
      for (InputInfo& input : part.inputs)
        for (const auto& [key, value] : labels_) input.labels[key] = value;
    });
    write_stored_profile(std::move(profile), run.common.symbols.demangle, run.out);
  }

 private:
  // What all the stored inputs keep stays, unless an option says otherwise.
  Plan plan_for(std::span<Input> inputs, Run& run) const {
    std::vector<std::pair<const Input*, Plan>> stored;
    for (Input& input : inputs)
      if (const std::optional<Plan> kept = input.stored_plan()) stored.emplace_back(&input, *kept);
    if (stored.empty()) return plan_;
    Plan common = stored.front().second;
    for (const auto& [input, kept] : stored) common.narrow_to(kept);

    Plan plan = plan_;
    plan.cover(common);
    const bool inherits_quantum = common.fields.has(Field::time) && !options_->was_given("--time-quantum");
    plan.time_quantum = inherits_quantum ? common.time_quantum : plan_.time_quantum;
    if (options_->was_given("--max-stack")) plan.max_stack = plan_.max_stack;
    if (options_->was_given("--no-inline")) plan.inlines = plan_.inlines;
    for (auto& [input, kept] : stored) {
      if (options_->was_given("--max-stack")) kept.max_stack = plan.max_stack;
      if (options_->was_given("--no-inline")) kept.inlines = plan.inlines;
      if (options_->was_given("--time-quantum")) kept.time_quantum = plan.time_quantum;
      const std::optional<std::string> lost = lost_option(kept, plan);
      if (!lost) continue;
      const std::string problem =
          fmt::format("{} was stored with {} and another input was not", input->name(), *lost);
      if (std::error_code missing; equivalent(input->path(), run.common.output, missing))
        fail("{}, so replacing it would lose that; name another output", problem);
      run.warn(problem + ", so the result lacks that");
    }
    return plan;
  }

  const Options* options_ = nullptr;
  InputList inputs_;
  std::map<std::string, std::string> labels_;
  Plan plan_ = default_stored_plan();
  Filters unused_filters_;
};

}  // namespace

std::unique_ptr<Command> make_merge_command() { return std::make_unique<MergeCommand>(); }

}  // namespace perfmill
