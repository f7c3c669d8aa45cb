#include "pipeline/cli/shared_options.h"
#include "stages/views/diff.h"
#include "stages/views/event_choice.h"
#include "stages/views/flame_graph.h"

namespace perfmill {
namespace {

class DiffCommand final : public Command {
 public:
  Help help() const override {
    return {"diff",
            "[[OLD] NEW...] [OPTIONS]",
            "Compare profiles with a baseline, as perf diff does",
            {"before.data after.data", "last-week.pmill perf.data -c ratio -s sym",
             "old.data new.data --format flamegraph --output change.svg"}};
  }

  void add_options(Options& options, CommonOptions& common) override {
    options.positionals([&](const std::string& path) { paths_.emplace_back(path); });
    options.choice("--format", {"text", "json", "csv", "flamegraph"},
                   "perf diff's table (default), a form for programs, or a differential flame graph",
                   format_);
    options.value("-c,--compute", "METHOD", "delta-abs (default), delta, ratio or wdiff:W1,W2",
                  [&](const std::string& text) { diff_.parse_method(text); });
    options.suggest(DiffOptions::method_examples());
    options.flag("--per-recording", "compare mean periods, where a stored profile holds several recordings",
                 diff_.per_recording);
    options.text("-s,--sort", "KEYS", "compare rows of these keys (default: dso,symbol)", diff_.sort);
    options.number<size_t>("-o,--order", "sort by the result of this input; 0 is the baseline (default: 1)",
                           diff_.order, 0, UINT16_MAX);
    options.flag("-b,--baseline-only", "show only rows that the baseline and another input both have",
                 diff_.baseline_only);
    options.flag("-p,--period", "show the periods", diff_.show_periods);
    options.flag("-F,--formula", "show how each result was computed", diff_.show_formula);
    add_separator_option(options, diff_.text_style.separator);
    add_percentage_option(options, diff_.relative_percentages);
    options.text("-e,--event", "NAME", "the flame graph's event (default: the first that has samples)",
                 event_);
    add_stack_options(options, plan_);
    add_filter_options(options, diff_.filters, plan_, FilterLetters::diff);
    add_symbol_options(options, common);
    add_guest_options(options, &diff_.filters, common.symbols);
    options.refuse({"-D,--dump-raw-trace", "-v,--verbose", "--cycles-hist", "--stream"});
  }

  bool has_short_option(char letter) const override { return letter != 'o'; }

  std::vector<Path> input_paths() const override {
    if (paths_.size() >= 2) return paths_;
    return {"perf.data.old", paths_.empty() ? "perf.data" : paths_.front()};
  }

  Plan plan(const InputTraits& /*traits*/) const override {
    Plan plan = plan_;
    format_ == Format::flamegraph ? NamedStacks::add_needs(plan) : diff_.add_needs(plan);
    filters().add_needs(plan);
    return plan;
  }

  void check_options(const Options& options) const override {
    if (format_ != Format::flamegraph) options.refuse_given({"--event"}, "a table, which shows every event");
    if (format_ != Format::text) options.refuse_given({"--field-separator", "--formula"}, "this format");
    if (format_ == Format::flamegraph)
      options.refuse_given({"--compute", "--sort", "--order", "--baseline-only", "--period", "--percentage"},
                           "a flame graph");
    const size_t count = input_paths().size();
    if (diff_.order >= count) fail("--order {} names no input; there are {}", diff_.order, count);
    if (format_ == Format::flamegraph && count != 2)
      fail("a differential flame graph compares exactly two inputs");
  }

  void run(Run& run) override {
    const Plan wanted = plan({});
    std::vector<Input> inputs = run.inputs(input_paths());
    const std::vector<std::string> names = names_of(inputs);
    if (diff_.sorts_by_parent())
      run.traits_of(inputs, [](Input& input) {
        if (!input.traits().has_stacks)
          fail("the sort key parent needs call graphs (perf record -g), and {} has none", input.name());
      });
    Profile& profile = run.analyze(inputs, wanted, keep_apart);
    const std::vector<std::vector<uint32_t>> paired = pair_diff_events(profile, inputs.size());
    check_pairs(profile.events, paired, names, run);
    const Selection rows(profile, filters());
    run.explain(rows);
    for (size_t side = 0; side < inputs.size() && rows.size() > 0; ++side)
      if (std::ranges::none_of(paired,
                               [&](const auto& events) { return rows.counted[events[side]].samples > 0; }))
        run.warn(fmt::format("{} has no samples to compare", names[side]));
    if (format_ == Format::flamegraph) return write_flame_graph(rows, paired, names, run.out);
    diff_.quiet = run.common.quiet;
    write_diff(rows, paired, names, diff_,
               format_ == Format::text
                   ? std::nullopt
                   : std::optional(format_ == Format::json ? DataFormat::json : DataFormat::csv),
               run.out);
  }

 private:
  enum class Format : uint8_t { text, json, csv, flamegraph };

  void check_pairs(std::span<const EventInfo> events, std::span<const std::vector<uint32_t>> paired,
                   std::span<const std::string> names, Run& run) const {
    for (size_t side = 1; side < names.size(); ++side) {
      if (std::ranges::all_of(paired, [&](const auto& sides) { return is_placeholder(events[sides[side]]); }))
        fail("{} has none of the events of {}", names[side], names[0]);
      const auto is_uneven = [&](const std::vector<uint32_t>& sides) {
        const auto [fewer, more] = std::minmax(events[sides[0]].recordings, events[sides[side]].recordings);
        return fewer > 0 && fewer < more;
      };
      if (!diff_.compares_shares() && !diff_.per_recording && std::ranges::any_of(paired, is_uneven))
        run.warn(
            fmt::format("{} and {} hold unequal numbers of recordings; --per-recording compares their means",
                        names[0], names[side]));
    }
    for (const std::string& warning : pairing_warnings(events, paired, names)) run.warn(warning);
  }

  Filters filters() const {
    Filters filters = diff_.filters;
    if (diff_.sorts_by_parent()) filters.parent = Filters::default_parent;
    return filters;
  }

  void write_flame_graph(const Selection& rows, std::span<const std::vector<uint32_t>> paired,
                         std::span<const std::string> names, Output& out) const {
    const std::span<const EventInfo> events = rows.profile().events;
    const ChosenEvent chosen = choose_event(events.first(paired.size()), rows.counted, event_);
    FlameOptions options{.title = fmt::format("{} compared with {}", names[1], names[0]),
                         .unit = chosen.name,
                         .is_baseline = std::vector<bool>(events.size())};
    std::vector<bool> includes(events.size());
    bool has_counterpart = false;
    for (size_t event = 0; event < paired.size(); ++event) {
      if (!chosen.includes[event]) continue;
      includes[event] = includes[paired[event][1]] = options.is_baseline[event] = true;
      has_counterpart |= !is_placeholder(events[paired[event][1]]);
    }
    if (!has_counterpart) fail("{} has no event {}", names[1], chosen.name);
    out.write(flame_graph(NamedStacks(rows, includes, NamedStacks::JitNames::lasting), options));
  }

  std::vector<Path> paths_;
  Format format_ = Format::text;
  DiffOptions diff_;
  std::string event_;
  Plan plan_;
};

}  // namespace

std::unique_ptr<Command> make_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace perfmill
