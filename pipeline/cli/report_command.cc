#include <ranges>

#include "pipeline/cli/input_list.h"
#include "pipeline/cli/shared_options.h"
#include "stages/describe.h"
#include "stages/views/event_choice.h"
#include "stages/views/html_report.h"
#include "stages/views/input_facts.h"
#include "stages/views/report.h"
#include "stages/views/warnings.h"

namespace perfmill {
namespace {

class ReportCommand final : public Command {
 public:
  Help help() const override {
    return {"report",
            "[-i FILE]... [OPTIONS] [SYMBOL-FILTER]",
            "Show where the samples are, as perf report --stdio does",
            {"-i perf.data --percent-limit 1", "--no-children -g none -s comm,dso",
             "-s sym --format csv -o symbols.csv", "--format html -o report.html"}};
  }

  void add_options(Options& options, CommonOptions& common) override {
    inputs_.add_option(options);
    options.positionals([&](const std::string& word) { take_bare_word(word); });
    options.choice("--format", {"text", "json", "csv", "html"},
                   "text for people (default), or a form for programs or browsers", format_);
    options.text("--event", "NAME", "the event of an HTML report (default: the first that has samples)",
                 event_);
    add_table_options(options);
    add_graph_options(options);
    add_summary_options(options);
    add_filter_options(options, report_.filters, plan_, FilterLetters::report);
    add_symbol_options(options, common);
    add_guest_options(options, &report_.filters, common.symbols);
    options.refuse({"-D,--dump-raw-trace",
                    "-I,--show-info",
                    "-M,--disassembler-style",
                    "-T,--threads",
                    "-v,--verbose",
                    "--addr2line",
                    "--asm-raw",
                    "--branch-history",
                    "--demangle-kernel",
                    "--disable-order",
                    "--gtk",
                    "--itrace",
                    "--objdump",
                    "--percent-type",
                    "--prefix",
                    "--prefix-strip",
                    "--pretty",
                    "--raw-trace",
                    "--samples",
                    "--show-on-off-events",
                    "--show-ref-call-graph",
                    "--source",
                    "--stitch-lbr",
                    "--switch-off",
                    "--switch-on",
                    "--total-cycles",
                    "--tui"});
  }

  std::vector<Path> input_paths() const override { return inputs_.paths(); }

  Plan plan(const InputTraits& traits) const override {
    Plan plan = plan_;
    if (summary_ != Summary::none) {
      plan.samples = false;
      plan.tasks = summary_ == Summary::tasks || summary_ == Summary::maps;
      plan.maps = summary_ == Summary::maps;
    } else if (format_ == Format::html) {
      NamedStacks::add_needs(plan);
      report_.filters.add_needs(plan);
      plan.counts = traits.has_counts;
    } else {
      ReportQuery(report_options(false), traits).add_needs(plan);
    }
    return plan;
  }

  void check_options(const Options& options) const override {
    if (summary_ != Summary::none) check_summary_options(options);
    if (format_ == Format::html) {
      check_html_options(options);
    } else {
      options.refuse_given({"--event"}, "this format, which shows every event");
    }
    if (format_ == Format::text) return;
    options.refuse_given({"--header", "--field-separator", "--column-widths", "--group", "--group-sort-idx"},
                         "this format");
    if (report_.hierarchy) fail("--hierarchy has only a text form");
    if (format_ == Format::csv && report_.asks_for_graphs())
      fail("CSV has no call graphs; use --format json");
    if (format_ == Format::json && (report_.call_graph.print_limit != 0 || report_.call_graph.lists_chains()))
      fail("JSON has whole trees, so -g takes no print limit there, and neither flat nor folded");
  }

  void run(Run& run) override {
    std::vector<Input> inputs = inputs_.inputs(run);
    if (summary_ == Summary::header) return write_headers(inputs, run);

    const InputTraits traits = run.traits_of(inputs);
    const Profile& profile = run.analyze(inputs, plan(traits));
    if (summary_ != Summary::none && report_.show_header) run.out.write(header_text(profile.inputs));
    if (summary_ == Summary::stats) return run.out.write(record_stats_text(profile, report_.skip_empty));
    if (summary_ != Summary::none) return write_tasks(profile, run.out);

    if (format_ == Format::html) {
      const Selection rows(profile, report_.filters);
      run.explain(rows);
      return run.out.write(html_report(rows, choose_event(profile.events, rows.shown, event_)));
    }
    const ReportQuery query(report_options(run.common.quiet), traits);
    const Report report(profile, query);
    run.explain(report.rows());
    if (report.has_no_wanted_symbol())
      run.warn(fmt::format("no row has '{}' in its symbol", query.shown_substring));
    if (!traits.has_stacks && (report_.asks_for_graphs() || !report_.filters.ignore_callees.empty()))
      run.warn("there are no call graphs; perf record -g records them");
    if (query.unit == SampleUnit::branch && traits.lacks_branches)
      run.warn("the inputs without branch stacks are left out");
    if (format_ == Format::text) return write_report_text(report, run.out);
    write_report_data(report, format_ == Format::json ? DataFormat::json : DataFormat::csv, run.out);
  }

 private:
  enum class Format : uint8_t { text, json, csv, html };
  enum class Summary : uint8_t { none, header, stats, tasks, maps };

  // perf takes it as a symbol filter, but one that names a file was likely meant as the input.
  void take_bare_word(const std::string& word) {
    if (is_regular_file(Path(word)) || is_regular_file(Path(word) / "data") || word == "-" || word.empty() ||
        word.ends_with(".data") || word.ends_with(".pmill"))
      fail("unexpected argument '{}'; name an input with -i, or a symbol with --symbol-filter", word);
    std::string& filter = report_.filters.symbol_substring;
    if (!filter.empty()) fail("unexpected argument '{}'; the symbol filter is already '{}'", word, filter);
    filter = word;
  }

  void check_summary_options(const Options& options) const {
    if (format_ != Format::text) fail("--header-only, --stats, --tasks and --mmaps have only a text form");
    for (const char* list : {"--tasks", "--mmaps"})
      options.refuse_together({"--header-only", "--stats", list});
    options.refuse_section("Filters", "--header-only, --stats, --tasks and --mmaps");
  }

  void check_html_options(const Options& options) const {
    options.refuse_given({"--sort", "--fields", "--hierarchy", "--mem-mode", "--branch-stack"},
                         "an HTML report, which lists functions");
    options.refuse_given({"--percent-limit", "--percentage", "--no-children", "--call-graph", "--inverted",
                          "--show-cpu-utilization", "--show-nr-samples", "--show-total-period", "--ns",
                          "--time-quantum", "--full-source-path"},
                         "an HTML report");
    const Filters& filters = report_.filters;
    if (filters.parent.empty()) options.refuse_given({"--exclude-other"}, "an HTML report without --parent");
    if (!filters.only_with_parent)
      options.refuse_given({"--parent"}, "an HTML report without --exclude-other");
    if (!filters.symbol_substring.empty())
      fail("--symbol-filter does not apply to an HTML report, which has its own search");
  }

  void add_table_options(Options& options) {
    options.section("Tables");
    options.value("-s,--sort", "KEYS",
                  "group and sort by these, as in comm,dso,sym; +KEYS adds to the default",
                  [&](const std::string& text) { report_.sort = ColumnList::parse(text); });
    options.value("-F,--fields", "KEYS", "show these columns; +KEYS adds to the default",
                  [&](const std::string& text) { report_.fields = ColumnList::parse(text); });
    options.flag("-n,--show-nr-samples", "add a column of sample counts", report_.show_samples);
    options.flag("--show-total-period", "add a column of periods", report_.show_period);
    options.flag("--showcpuutilization,--show-cpu-utilization", "add columns for kernel and user mode",
                 report_.show_cpu_utilization);
    options.value("--percent-limit", "N", "hide rows and branches under this percentage",
                  [&](const std::string& text) {
                    const std::optional<double> limit = parse_number<double>(text);
                    if (!limit || !(*limit >= 0 && *limit <= 100))
                      fail("--percent-limit takes a number from 0 to 100, not '{}'", text);
                    report_.call_graph.threshold = report_.percent_limit = *limit;
                  });
    add_percentage_option(options, report_.relative_percentages);
    options.toggle("group", "show the events of a group side by side; --group joins ungrouped ones too",
                   report_.group);
    options.number<size_t>("--group-sort-idx", "sort a group by this member, from 0",
                           report_.group_sort_index, 0, UINT16_MAX);
    options.flag("-H,--hierarchy", "nest one sort key inside another", report_.hierarchy);
    options.flag("-b,--branch-stack", "count branches (default for perf record -b)",
                 [&] { report_.branch_mode = true; });
    options.flag("--no-branch-stack", "", [&] { report_.branch_mode = false; });
    options.flag("--mem-mode", "count memory accesses by their weight", report_.memory_mode);
    options.toggle("skip-empty", "leave out events with no samples (default)", report_.skip_empty);
    add_separator_option(options, report_.text_style.separator);
    options.value("-w,--column-widths", "LIST", "cut or pad the columns to these widths",
                  [&](const std::string& text) {
                    report_.text_style.widths.clear();
                    for (const std::string_view width : split(text, ",")) {
                      if (!parse_number<uint16_t>(width)) fail("'{}' is not a column's width", width);
                      report_.text_style.widths.push_back(parse_number<uint16_t>(width).value_or(0));
                    }
                  });
    options.flag("--full-source-path", "show whole paths of source files",
                 report_.key_style.full_source_path);
    options.flag("--ns", "show times in nanoseconds", report_.key_style.nanoseconds);
    add_time_quantum_option(options, plan_);
    options.flag("--stdio", "accepted for perf's sake; there is no other interface", [] {});
    options.choice("--stdio-color", {"never", "auto"}, "accepted for perf's sake; there is no colour",
                   [](size_t) {});
    options.flag("--no-itrace", "accepted for perf's sake; AUX data is never decoded", [] {});
  }

  void add_graph_options(Options& options) {
    options.section("Call graphs");
    options.toggle("children", "add up each function's callees (default with call graphs)", report_.children);
    options.optional_value(
        "-g,--call-graph", "STYLE,...", CallGraphOptions::syntax(), [&](const std::string& text) {
          report_.call_graph.parse(text.empty() ? "graph,0.5,caller,function,percent" : text);
          report_.is_call_graph_given = true;
        });
    options.suggest(CallGraphOptions::words());
    options.flag("-G,--inverted", "start call graphs from the caller", is_inverted_);
    options.text("--ignore-callees", "REGEX",
                 "count the callees of these functions as the functions themselves",
                 report_.filters.ignore_callees);
    options.text("-p,--parent", "REGEX", "group by the innermost caller that matches",
                 report_.filters.parent);
    options.flag("-x,--exclude-other", "show only samples that have such a parent",
                 report_.filters.only_with_parent);
    add_stack_options(options, plan_);
  }

  void add_summary_options(Options& options) {
    options.section("About the recording");
    options.flag("--header", "start with the recording's header", report_.show_header);
    options.flag("--header-only", "show only the header", [&] { summary_ = Summary::header; });
    options.flag("--stats", "count the records by type", [&] { summary_ = Summary::stats; });
    options.flag("--tasks", "list the threads under their parents",
                 [&] { summary_ = std::max(summary_, Summary::tasks); });
    options.flag("--mmaps", "list the threads with their maps", [&] { summary_ = Summary::maps; });
  }

  ReportOptions report_options(bool quiet) const {
    ReportOptions options = report_;
    options.quiet = quiet;
    if (is_inverted_) options.call_graph.caller_first = true;
    // Programs get call graphs only if they ask.
    if (format_ != Format::text && !options.is_call_graph_given)
      options.call_graph.style = CallGraphOptions::Style::none;
    return options;
  }

  static void write_headers(std::span<Input> inputs, Run& run) {
    std::vector<InputInfo> infos;
    for (Input& input : inputs) {
      if (auto* recording = std::get_if<Recording>(&input.content())) {
        infos.emplace_back(describe_input(*recording)).name = input.name();
        input.close();
      } else {
        infos.append_range(analyze(input, {.samples = false}, run.session).inputs | std::views::as_rvalue);
      }
    }
    for (const std::string& message : damage_messages(infos)) run.report_damage(message);
    run.out.write(header_text(infos));
  }

  InputList inputs_;
  Format format_ = Format::text;
  Summary summary_ = Summary::none;
  std::string event_;
  ReportOptions report_;
  bool is_inverted_ = false;
  Plan plan_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace perfmill
