#include "pipeline/cli/input_list.h"
#include "pipeline/cli/shared_options.h"
#include "stages/views/event_choice.h"
#include "stages/views/flame_graph.h"
#include "stages/views/folded.h"
#include "stages/views/pprof.h"

namespace perfmill {
namespace {

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export",
            "[-i FILE]... [--format folded|flamegraph|pprof] [OPTIONS]",
            "Write stacks for other tools, or as a flame graph",
            {"--format flamegraph -o flame.svg", "--format folded --comms nginx --weight samples",
             "--format pprof -o profile.pb.gz"}};
  }

  void add_options(Options& options, CommonOptions& common) override {
    inputs_.add_option(options);
    options.choice("--format", {"folded", "flamegraph", "pprof"}, "what to write (default: folded)", format_);
    options.text("-e,--event", "NAME", "the event to export (default: the first that has samples)", event_);
    options.choice("--weight", {"period", "samples"}, "what a stack weighs (default: period)", flame_.weight);
    options.flag("--reverse", "start stacks from the innermost frame", flame_.reverse);
    options.text("--title", "TEXT", "the flame graph's title", flame_.title);
    options.flag("--lines", "give pprof addresses and source lines too", with_lines_);
    options.text("--ignore-callees", "REGEX", "end stacks at these functions", filters_.ignore_callees);
    add_stack_options(options, plan_);
    add_filter_options(options, filters_, plan_, FilterLetters::report);
    add_symbol_options(options, common);
    add_guest_options(options, &filters_, common.symbols);
  }

  std::vector<Path> input_paths() const override { return inputs_.paths(); }

  Plan plan(const InputTraits& /*traits*/) const override {
    Plan plan = plan_;
    NamedStacks::add_needs(plan);
    if (format_ == Format::pprof) add_pprof_needs(plan, with_lines_);
    filters_.add_needs(plan);
    return plan;
  }

  void check_options(const Options& options) const override {
    options.refuse_given({format_ == Format::pprof ? "--reverse" : "--lines"}, "this format");
    if (format_ != Format::flamegraph) options.refuse_given({"--title"}, "this format");
  }

  void run(Run& run) override {
    if (format_ == Format::pprof && run.out.is_terminal()) fail("pprof is binary; name a file with --output");
    std::vector<Input> inputs = inputs_.inputs(run);
    const Profile& profile = run.analyze(inputs, plan({}));
    const Selection rows(profile, filters_);
    const ChosenEvent event = choose_event(profile.events, rows.shown, event_);
    if (event_.empty()) {
      // Also those that the filters left nothing of.
      const std::vector<std::string> others = choose_event(profile.events, rows.counted, event.name).others;
      if (!others.empty())
        run.warn(fmt::format("exporting {}; --event picks another: {}", event.name, fmt::join(others, ", ")));
    }
    const NamedStacks stacks(rows, event.includes);
    run.explain(rows);
    if (stacks.size() == 0 && rows.size() > 0)
      run.warn(fmt::format("there are no samples of {}", event.name));

    if (format_ == Format::folded) return write_folded(stacks, flame_.weight, flame_.reverse, run.out);
    if (format_ == Format::pprof) return write_pprof(stacks, event.name, flame_.weight, run.out);
    if (flame_.title.empty()) flame_.title = "Flame graph: " + event.name;
    flame_.unit = flame_.weight == StackWeight::samples ? "samples" : event.name;
    run.out.write(flame_graph(stacks, flame_));
  }

 private:
  enum class Format : uint8_t { folded, flamegraph, pprof };

  InputList inputs_;
  Format format_ = Format::folded;
  std::string event_;
  FlameOptions flame_;
  bool with_lines_ = false;
  Filters filters_;
  Plan plan_;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace perfmill
