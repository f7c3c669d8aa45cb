#include "pipeline/batch/job.h"

#include <absl/strings/ascii.h>

#include <ranges>
#include <set>

#include "core/profile/stored_format.h"
#include "pipeline/batch/file_patterns.h"
#include "pipeline/batch/history.h"
#include "pipeline/batch/job_table.h"
#include "pipeline/cli/command_line.h"
#include "pipeline/cli/shared_options.h"
#include "pipeline/file_kind.h"

namespace perfmill {
namespace {

bool is_inside(const Path& path, const Path& folder) {
  return !folder.empty() && path.native().starts_with((folder / "").native());
}

// A group's go on from the job's.
struct GateSettings {
  GateOptions options;
  bool is_enabled = true;
  bool is_written = false;
};

class JobReader {
 public:
  JobReader(const Path& file, const Labels& variables)
      : source_{file, variables}, base_(weakly_canonical(absolute(file).parent_path())) {}

  Job read(std::string_view text) && {
    const toml::table document = parse(text);
    JobTable top(source_, document);
    top.allow_only({"name", "night", "output", "history", "symbols", "kallsyms", "vmlinux", "keep",
                    "variables", "labels", "baseline", "gate", "slurm", "group", "view"});
    source_.defaults = top.text_table("variables");
    job_.name = top.text("name").value_or(source_.file.stem());
    if (top.has("night")) job_.night = plain_name(top, "night");
    job_.folder = base_;
    job_.output = resolve(top.required_text("output"));
    if (top.has("history")) job_.history = resolve(top.required_text("history"));
    if (!job_.history.empty() && through_links(job_.history) == through_links(job_.output))
      top.fail_on("history", "'history' and 'output' must be different folders");
    read_symbols(top);
    job_.plan = job_.pinned_plan = default_stored_plan();
    job_.merge_plan = least_merge_plan();
    top.each_text("keep", [&](const std::string& word) {
      for (Plan* plan : {&job_.plan, &job_.merge_plan}) keep_more(word, *plan);
    });
    top.table("slurm", [&](JobTable& table) { read_slurm(table); });

    JobGroup defaults{.labels = top.text_table("labels")};
    GateSettings gate;
    read_judging(top, defaults, gate);
    top.each_table("view", [&](JobTable& table) {
      table.allow_only({"file", "command", "of"});
      const std::string scope = table.text("of").value_or("group");
      if (scope != "group" && scope != "job") table.fail_on("of", "'of' takes \"group\" or \"job\"");
      read_view(table, scope == "job", scope == "job" ? job_.outputs : defaults.outputs);
    });
    top.each_table("group",
                   [&](JobTable& table) { job_.groups.push_back(read_group(table, defaults, gate)); });
    if (job_.groups.empty()) top.fail_on("group", "there is no [[group]] of inputs");
    for (const std::string& name : source_.variables | std::views::keys)
      if (!source_.used.contains(name) && !source_.defaults.contains(name))
        fail("--set {}: {} has no such variable", name, source_.file.native());
    return std::move(job_);
  }

 private:
  toml::table parse(std::string_view text) const {
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      fail("{}:{}: {}", source_.file.native(), error.source().begin.line, error.description());
    }
  }

  Path resolve(const std::string& path) const {
    const Path full = (base_ / path).lexically_normal();
    return full.has_filename() || full == full.root_path() ? full : full.parent_path();
  }

  static std::string plain_name(JobTable& table, std::string_view key) {
    std::string name = table.required_text(key);
    table.checking(key, [&] { check_plain_name(name); });
    return name;
  }

  void read_symbols(JobTable& top) {
    top.each_text("symbols", [&](const std::string& path) {
      if (!is_directory(job_.symbols.symfs.emplace_back(resolve(path)))) fail("{} is not a directory", path);
    });
    if (!job_.symbols.symfs.empty()) job_.symbols.symfs.emplace_back("/");
    for (const auto& [key, target] :
         {std::pair("kallsyms", &job_.symbols.kallsyms), {"vmlinux", &job_.symbols.vmlinux}}) {
      if (const std::optional<std::string> path = top.text(key)) *target = resolve(*path);
      if (!target->empty() && !is_regular_file(*target))
        top.fail_on(key, "{} is not a file", target->native());
    }
    if (!job_.symbols.vmlinux.empty())
      top.checking("vmlinux", [&] { check_kernel_image(job_.symbols.vmlinux); });
    job_.symbols = with_default_cache(std::move(job_.symbols));
  }

  void read_slurm(JobTable& table) {
    table.allow_only({"partition", "time", "memory", "cpus", "options", "files_per_task", "fan_in"});
    SlurmSettings& slurm = job_.slurm;
    for (const auto& [key, option] :
         {std::pair("partition", "--partition="), {"time", "--time="}, {"memory", "--mem="}})
      if (const std::optional<std::string> value = table.text(key))
        slurm.sbatch_options.push_back(option + *value);
    if (table.has("cpus"))
      slurm.sbatch_options.push_back(fmt::format("--cpus-per-task={}", table.count("cpus", 1, 1)));
    table.each_text("options", [&](const std::string& option) {
      if (!option.starts_with('-'))
        fail("write an sbatch option with its value, as in --qos=low, not '{}'", option);
      if (option.starts_with("--cluster=") || option.starts_with("--clusters") || option.starts_with("-M"))
        fail("perfmill can only wait for jobs of the cluster that it runs on, so '{}' is refused", option);
      slurm.sbatch_options.push_back(option);
    });
    slurm.files_per_task = table.count("files_per_task", slurm.files_per_task, 1);
    slurm.fan_in = table.count("fan_in", slurm.fan_in, 2);
  }

  // A wide pattern must not feed the job these. Recordings may lie in its folders too.
  bool is_own_result(const Path& path) const {
    if (is_inside(path, job_.history) &&
        (path.extension() == ".pmill" || path.filename() == Night::file_name))
      return true;
    const std::string top = path.lexically_relative(job_.output).begin()->native();
    if (top == Job::groups_folder)
      return is_directory(path)
                 ? kind_of(path / "data") != FileKind::recording
                 : exists(path.parent_path() / JobGroup::gate_file) && kind_of(path) != FileKind::recording;
    return top == Job::cache_folder || std::ranges::contains(Job::summary_files, top) ||
           std::ranges::contains(job_.outputs, top, &JobOutput::file) ||
           (is_inside(path, job_.output) && path.extension() == ".pmill");
  }

  std::vector<JobInput> read_globs(JobTable& table, std::string_view key, bool may_be_stored) const {
    std::set<Path> all;
    table.each_text(key, [&](const std::string& pattern) {
      std::set<Path> matches = paths_matching(pattern, base_);
      if (!may_be_stored) std::erase_if(matches, [&](const Path& path) { return is_own_result(path); });
      if (matches.empty()) fail("'{}' matches no file", pattern);
      all.merge(matches);
    });
    if (all.empty()) table.fail_on(key, "'{}' is missing or empty", key);
    std::vector<JobInput> inputs;
    for (const Path& path : all) inputs.push_back({path.lexically_relative(base_), path});
    return inputs;
  }

  void read_judging(JobTable& parent, JobGroup& group, GateSettings& gate) const {
    parent.table("baseline", [&](JobTable& table) {
      table.allow_only({"last", "night", "files"});
      if (table.has("last") + table.has("night") + table.has("files") != 1)
        table.fail_on("", "a baseline has one of 'last', 'night' and 'files'");
      if (!table.has("files") && job_.history.empty())
        table.fail_on("", "this baseline needs a 'history' folder");
      group.baseline = {table.count("last", 1, 1), table.has("night") ? plain_name(table, "night") : ""};
      if (table.has("files")) group.baseline.pinned_files = read_globs(table, "files", true);
    });
    parent.table("gate", [&](JobTable& table) {
      gate = {read_gate(table, gate.options), table.truth("enabled", gate.is_enabled), true};
    });
  }

  // Through the gate command's own options, so that both check alike.
  static GateOptions read_gate(JobTable& table, GateOptions gate) {
    table.allow_only(
        {"enabled", "fail_above", "confidence", "min_samples", "ignore", "metric", "event", "kernel"});
    Options options("gate");
    add_gate_options(options, gate);
    const auto set = [&](std::string name, const std::string& value) {
      std::ranges::replace(name, '_', '-');
      options.parse(std::array{fmt::format("--{}={}", name, value)});
      Plan checked;
      gate.add_needs(checked);
    };
    for (const char* key : {"fail_above", "confidence", "min_samples"})
      if (const std::optional<std::string> value = table.number(key))
        table.checking(key, [&] { set(key, *value); });
    for (const char* key : {"ignore", "metric", "event"})
      table.each_text(key, [&](const std::string& value) { set(key, value); });
    gate.includes_kernel = table.truth("kernel", gate.includes_kernel);
    return gate;
  }

  void read_view(JobTable& table, bool is_of_job, std::vector<JobOutput>& outputs) {
    JobOutput output{plain_name(table, "file"), table.texts("command"), least_merge_plan()};
    const auto reserved =
        is_of_job ? std::span<const std::string_view>(Job::summary_files) : JobGroup::own_files;
    if (std::ranges::contains(reserved, output.file) || (is_of_job && output.file == Job::groups_folder) ||
        std::ranges::contains(outputs, output.file, &JobOutput::file))
      table.fail_on("file", "the job already writes a file called {}", output.file);
    table.checking("command", [&] { cover_view(output, is_of_job); });
    outputs.push_back(std::move(output));
  }

  void cover_view(JobOutput& view, bool is_of_job) {
    const std::vector<std::string>& words = view.command;
    std::set<std::string_view> views{"report", "export", "stat", "merge"};
    if (!is_of_job) views.insert("diff");
    if (words.empty() || !views.contains(words.front()))
      fail(R"('command' takes an array such as ["report", "-n"] that starts with one of {})",
           fmt::join(views, ", "));
    CommandLine line(CommandLine::command_named(words.front()));
    // With inputs, as it will run, so that none of its own can pass for the default.
    const bool is_diff = words.front() == "diff";
    line.parse(view_arguments(words, is_diff ? "baseline" : "", "tonight"), base_);
    if (line.command().input_paths().size() > (is_diff ? 2 : 1) ||
        line.common() != CommonOptions{.quiet = line.common().quiet})
      fail("the job itself sets a view's inputs, output, symbols and threads");
    line.command().check_options(line.options());
    // The inputs are not known yet. Branch mode is assumed only where the view makes no sense without it.
    InputTraits traits{
        .has_stacks = true, .has_branches = true, .lacks_branches = true, .has_memory_accesses = true};
    traits.lacks_branches = !failure_of([&] { line.command().plan(traits); });
    const Plan wanted = line.command().plan(traits);
    for (Plan* plan : {&job_.plan, &job_.merge_plan, &view.plan}) plan->cover(wanted);
    if (is_diff) job_.pinned_plan.cover(wanted);
    check_stored_plan(job_.plan, wanted);
  }

  JobGroup read_group(JobTable& table, JobGroup group, GateSettings gate) {
    table.allow_only({"name", "inputs", "labels", "baseline", "gate", "view"});
    group.name = plain_name(table, "name");
    if (std::ranges::contains(job_.groups, group.name, &JobGroup::name))
      table.fail_on("name", "there is already a group called {}", group.name);
    group.inputs = read_globs(table, "inputs", false);
    for (const auto& [key, value] : table.text_table("labels")) group.labels[key] = value;
    read_judging(table, group, gate);
    const bool can_be_judged = !job_.history.empty() || group.baseline.is_pinned();
    if (gate.is_enabled && gate.is_written && !can_be_judged)
      table.fail_on("gate", "this group's gate needs a 'history' folder, or 'files' for a baseline");
    if (gate.is_enabled && can_be_judged) group.gate = gate.options;
    table.each_table("view", [&](JobTable& view) {
      view.allow_only({"file", "command"});
      read_view(view, false, group.outputs);
    });
    return group;
  }

  JobSource source_;
  Path base_;
  Job job_;
};

}  // namespace

Plan least_merge_plan() {
  Plan plan = default_stored_plan();
  plan.fields = {Field::comm, Field::unwound};
  plan.stack_frames = {FrameDetail::symbols};
  return plan;
}

std::vector<std::string> view_arguments(std::span<const std::string> command, const Path& baseline,
                                        const Path& profile) {
  std::vector<std::string> arguments{baseline.empty() ? "--input" : baseline, profile};
  // Two nights need not have as many runs.
  if (!baseline.empty()) arguments.emplace_back("--per-recording");
  arguments.append_range(command.subspan(1));
  return arguments;
}

std::string Baseline::pin() const {
  std::string text = pinned_night;
  for (const JobInput& file : pinned_files) text += (text.empty() ? "" : ", ") + file.name;
  return text;
}

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](char character) {
    return absl::ascii_isalnum(character) || std::string_view("._+-").contains(character);
  };
  return !name.empty() && name.size() <= 200 && absl::ascii_isalnum(name.front()) &&
         std::ranges::all_of(name, is_plain);
}

void check_plain_name(std::string_view name) {
  if (!is_plain_name(name))
    fail("'{}' must start with a letter or digit, and go on with those or . _ + -", name);
}

Job read_job(const Path& file, std::string_view text, const Labels& variables) {
  return JobReader(file, variables).read(text);
}

}  // namespace perfmill
