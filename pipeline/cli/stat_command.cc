#include "pipeline/cli/input_list.h"
#include "pipeline/cli/shared_options.h"
#include "stages/views/columns.h"
#include "stages/views/stat_table.h"

namespace perfmill {
namespace {

class StatCommand final : public Command {
 public:
  Help help() const override {
    return {"stat",
            "[report] [-i FILE]... [OPTIONS]",
            "Show counts and shadow stats, as perf stat report does",
            {"-i stat.data --per-socket", "-i monday.csv -i tuesday.csv -i wednesday.csv",
             "-i perf.data --by cgroup"}};
  }

  void add_options(Options& options, CommonOptions& common) override {
    inputs_.add_option(options);
    options.positionals([](const std::string& word) {
      if (word != "report")
        fail("unexpected argument '{}'; perfmill stat runs no program, and takes its input with -i", word);
    });
    options.choice("--format", {"text", "json", "csv"}, "perf stat's table (default), or a form for programs",
                   format_.kind);
    options.value("-x,--field-separator", "TEXT", "perf stat's separated form", [&](const std::string& text) {
      if (text.empty()) fail("the field separator is empty");
      format_ = {StatFormat::Kind::perf_separated, text == "\\t" ? "\t" : text};
    });
    options.flag("-j,--json-output,--json", "perf stat's JSON lines",
                 [&] { format_.kind = StatFormat::Kind::perf_json; });
    const auto add_aggregation = [&](const std::string& names, const std::string& what,
                                     Aggregation aggregation) {
      options.flag(names, "show " + what, [this, aggregation] { plan_.aggregation = aggregation; });
    };
    add_aggregation("-A,--no-aggr", "each CPU", Aggregation::cpu);
    add_aggregation("--per-core", "each core", Aggregation::core);
    add_aggregation("--per-die", "each die", Aggregation::die);
    add_aggregation("--per-socket", "each socket", Aggregation::socket);
    add_aggregation("--per-node", "each NUMA node", Aggregation::node);
    add_aggregation("--per-thread", "each thread", Aggregation::thread);
    add_aggregation("--total", "only totals, however the counts were recorded", Aggregation::global);
    options.section("Sampled recordings");
    options.text("--by", "KEYS", "a group for each cgroup, comm, pid, cpu, dso, sym, or any other sort keys",
                 by_);
    options.number<double>("--percent-limit", "hide groups under this percentage of every event",
                           percent_limit_, 0, 100);
    add_time_quantum_option(options, plan_);
    add_filter_options(options, filters_, plan_, FilterLetters::none);
    add_symbol_options(options, common);
    add_guest_options(options, &filters_, common.symbols);
    options.refuse({"--per-cache", "--per-cluster", "-M,--metrics", "--metric-only", "--topdown"});
  }

  bool has_short_option(char letter) const override { return letter != 'j'; }
  std::vector<Path> input_paths() const override { return inputs_.paths(); }

  Plan plan(const InputTraits& traits) const override {
    Plan plan = plan_;
    plan.counts = traits.has_counts && by_.empty();
    plan.samples = !plan.counts;
    filters_.add_needs(plan);
    if (plan.counts &&
        (plan.fields.bits != 0 || plan.own_frame.bits != 0 || !filters_.dsos.empty() ||
         plan.time_filter.is_set() || percent_limit_ > 0 || !filters_.shows_guests || !filters_.shows_host))
      fail("filters apply to sampled recordings, not to counts");
    if (plan.samples)
      for (const SortKey* key : keys()) key->add_needs(plan);
    if (plan.fields.has(Field::cpu) || plan.fields.has(Field::socket)) plan.require(Field::cpu);
    if (plan.fields.has(Field::cgroup)) plan.require(Field::cgroup);
    return plan;
  }

  void check_options(const Options& options) const override {
    options.refuse_together({"--format", "--field-separator", "--json"});
  }

  void run(Run& run) override {
    std::vector<Input> inputs = inputs_.inputs(run);
    std::vector<std::string> sampled;
    std::vector<std::string> only_counted;
    const Plan wanted = plan(run.traits_of(inputs, [&](Input& input) {
      if (!input.traits().has_counts) {
        sampled.push_back(input.name());
      } else if (const auto* stored = std::get_if<StoredProfile>(&input.content());
                 !stored || !stored->has_rows()) {
        only_counted.push_back(input.name());
      }
    }));
    if (wanted.counts && !sampled.empty())
      fail("{} has samples and another input has counts; they cannot be runs of one thing", sampled.front());
    if (!wanted.counts && !only_counted.empty())
      fail("--by needs samples, and {} has only counts", only_counted.front());
    const Profile& profile = run.analyze(inputs, wanted);
    if (wanted.counts) return write(*counted_stat_table(profile), run);
    const Selection rows(profile, filters_);
    run.explain(rows);
    write(*sampled_stat_table(rows, keys(), percent_limit_), run);
  }

 private:
  void write(const StatTable& table, Run& run) const {
    for (const std::string& warning : table.warnings) run.warn(warning);
    write_stat_table(table, format_, run.out);
  }

  std::vector<const SortKey*> keys() const {
    std::string list = by_;
    switch (plan_.aggregation.value_or(Aggregation::global)) {
      case Aggregation::global: break;
      case Aggregation::cpu: list += ",cpu"; break;
      case Aggregation::socket: list += ",socket"; break;
      case Aggregation::thread: list += ",pid"; break;
      default:
        fail("samples can be shown per CPU, socket or thread, or --by a sort key, but not {}",
             aggregation_name(plan_.aggregation.value_or(Aggregation::global)));
    }
    std::vector<const SortKey*> keys;
    if (list.empty()) return keys;
    for (const Column& column : parse_columns(list)) {
      if (!column.key || column.key->unit != SampleUnit::sample || column.key->needs_stack)
        fail("--by takes sort keys of plain samples, such as cgroup, comm, pid, cpu, dso and sym");
      keys.push_back(column.key);
    }
    return keys;
  }

  InputList inputs_;
  StatFormat format_;
  std::string by_;
  double percent_limit_ = 0;
  Filters filters_{.shows_guests = true};
  Plan plan_;
};

}  // namespace

std::unique_ptr<Command> make_stat_command() { return std::make_unique<StatCommand>(); }

}  // namespace perfmill
