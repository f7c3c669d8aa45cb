#include "pipeline/cli/command_line.h"

#include "pipeline/cli/help.h"
#include "pipeline/cli/option_values.h"
#include "pipeline/cli/output_guard.h"
#include "pipeline/cli/process_setup.h"
#include "pipeline/cli/shared_options.h"
#include "pipeline/cli/timings_text.h"
#include "pipeline/resources.h"

namespace perfmill {
namespace {

constexpr size_t max_jobs = 4096;
constexpr size_t max_shards = 4096;

Tuning tuning_for(size_t threads, size_t cpus) {
  const size_t chunks = std::min(threads, cpus) * 3 / 2 + 1;
  // Where threads outnumber CPUs, each further batch under way would only fill caches of its own.
  return {.chunks_in_flight = chunks, .batches_in_flight = threads > cpus ? cpus : chunks};
}

ExitStatus refuse(const Console& console, std::string_view reason) {
  console.messages.write(fmt::format("perfmill: {}\n", printable(reason)));
  return ExitStatus::refused;
}

}  // namespace

std::vector<std::unique_ptr<Command>> CommandLine::all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {make_report_command, make_export_command, make_diff_command, make_gate_command,
                          make_stat_command, make_merge_command, make_batch_command, make_snapshot_command})
    commands.push_back(make());
  return commands;
}

std::unique_ptr<Command> CommandLine::command_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (std::unique_ptr<Command>& command : all_commands())
    if (names.emplace_back(command->help().name) == name) return std::move(command);
  fail("unknown command '{}'; the commands are {}", name, fmt::join(names, ", "));
}

CommandLine::CommandLine(std::unique_ptr<Command> command)
    : command_(std::move(command)), options_(std::string(command_->help().name)) {
  command_->add_options(options_, common_);
  add_common_options();
}

void CommandLine::add_common_options() {
  const auto names = [&](char letter, std::string_view name) {
    return command_->has_short_option(letter) ? fmt::format("-{},--{}", letter, name)
                                              : fmt::format("--{}", name);
  };
  options_.section("Every command");
  options_.text(names('o', "output"), "FILE", "write there, whole or not at all, and not to stdout",
                common_.output);
  options_.number<size_t>(names('j', "jobs"),
                          "most threads (default: the CPUs that affinity and cgroup quota allow)",
                          common_.jobs, 1, max_jobs);
  options_.number<size_t>("--shards", "machine partitions and shards (default: one for each thread)",
                          common_.shards, 1, max_shards);
  options_.value("--memory", "SIZE",
                 "budget for inputs that are read side by side, as in 8G (default: half of what there is)",
                 [&](const std::string& size) { common_.memory = parse_size(size); });
  options_.flag("--timings", "show on stderr where the time went", common_.timings);
  options_.flag("-q,--quiet", "leave out warnings, and a report's headings", common_.quiet);
  options_.flag("-h,--help", "show this help", wants_help_);
}

void configure(Session& session, const CommonOptions& common) {
  const size_t cpus = available_cpus();
  session.tuning = tuning_for(worker_count(), cpus);
  session.tuning.shards = common.shards != 0 ? common.shards : std::min(worker_count(), max_shards);
  session.memory_budget = common.memory != 0 ? common.memory : available_memory() / 2;
  // Two rounds of perf's usual buffers, which grow with the CPUs that recorded them.
  session.tuning.waiting_budget =
      std::min<uint64_t>((uint64_t{16} + 8 * cpus) << 21, session.memory_budget / 4);
  session.tuning.symbol_budget = std::min<uint64_t>(Tuning{}.symbol_budget, session.memory_budget / 4);
  if (!common.tasks_from.empty()) session.snapshot.emplace(common.tasks_from).content();
}

ExitStatus CommandLine::run(const Console& console, const std::map<Path, std::string>& input_names) {
  command_->check_options(options_);
  Timings timings;
  Session session(with_default_cache(common_.symbols));
  configure(session, common_);
  if (common_.timings) session.timings = &timings;
  std::optional<AtomicFile> file;
  if (!common_.output.empty() && common_.output != "-") {
    if (exists(common_.output)) check_output(*command_, options_, common_);
    file.emplace(common_.output);
  } else {
    check_standard_output(*command_);
  }

  Run run(session, file ? *file : console.out, console.messages, common_);
  run.input_names_ = input_names;
  run.has_piped_input = console.has_piped_input;
  try {
    command_->run(run);
  } catch (const OutputClosed&) {
    return run.status;
  }
  if (file)
    file->commit(command_->result() == Command::Result::view ? AtomicFile::Durability::cached
                                                             : AtomicFile::Durability::synced);
  run.view_timer_.reset();
  if (common_.timings) console.messages.write(timings_text(timings, worker_count()));
  if (console.when_done) console.when_done(run.status);
  return run.status;
}

ExitStatus run_program(std::span<const std::string> arguments, const Console& console) {
  try {
    if (arguments.empty()) fail("no command given (see perfmill --help)");
    if (const std::optional<std::string> text = program_text(arguments)) {
      console.out.write(*text);
      return ExitStatus::done;
    }
    CommandLine line(CommandLine::command_named(arguments.front()));
    line.parse(arguments.subspan(1));
    ExitStatus status = ExitStatus::done;
    if (line.wants_help_) {
      console.out.write(command_help(line));
    } else {
      const size_t cpus = available_cpus();
      if (line.common().jobs > 2 * cpus)
        prepare_for_crowding(tuning_for(line.common().jobs, cpus).useful_threads());
      with_jobs(line.common().jobs != 0 ? line.common().jobs : cpus, [&] { status = line.run(console); });
    }
    return status;
  } catch (const OutputClosed&) {
    return ExitStatus::done;
  } catch (const std::bad_alloc&) {
    return refuse(console, "out of memory");
  } catch (const std::filesystem::filesystem_error& error) {
    return refuse(console, message_of(error));
  } catch (const std::exception& error) {
    return refuse(console, error.what());
  }
}

}  // namespace perfmill
