#include "pipeline/cli/shared_options.h"

#include <cstdlib>

#include "core/symbols/elf_file.h"
#include "pipeline/cli/option_values.h"
#include "stages/views/gate.h"

namespace perfmill {
namespace {

// As in perf, "file://PATH" stands for that file's lines.
Options::Take add_names_to(Options& options, std::vector<std::string>& target) {
  return [&options, &target](const std::string& text) {
    constexpr std::string_view prefix = "file://";
    for (std::string& name : parse_names(text)) {
      if (!name.starts_with(prefix)) {
        target.push_back(std::move(name));
        continue;
      }
      const std::string lines = options.read_list(name.substr(prefix.size()));
      const size_t before = target.size();
      for (const std::string_view line : split(lines, "\n"))
        if (!trim(line).empty()) target.emplace_back(trim(line));
      if (target.size() == before) fail("{} lists no name", name);
    }
  };
}

Options::Take add_ids_to(std::vector<int32_t>& target) {
  return [&target](const std::string& text) {
    for (const std::string& word : parse_list(text)) {
      const std::optional<int32_t> id = parse_number<int32_t>(word);
      if (!id) fail("'{}' is not a pid or a tid", word);
      target.push_back(*id);
    }
  };
}

Options::Take set_readable_file(Path& target) {
  return [&target](const std::string& path) {
    if (!is_regular_file(Path(path)) && exists(Path(path))) fail("{} is not a regular file", path);
    target = File::open(path).name();
  };
}

Options::Take set_kernel_image(Path& target) {
  return [&target](const std::string& path) {
    set_readable_file(target)(path);
    check_kernel_image(target);
  };
}

Path existing_directory(const std::string& path) {
  if (!is_directory(Path(path))) fail("{} is not a directory", path);
  return path;
}

}  // namespace

void check_kernel_image(const Path& path) {
  const std::shared_ptr<ElfFile> file = ElfFile::open(path);
  if (!file) fail("{} is not an ELF file, as an uncompressed vmlinux is", path.native());
  if (!file->section(".symtab")) fail("{} has no symbol table", path.native());
}

SymbolOptions with_default_cache(SymbolOptions symbols) {
  const char* home = std::getenv("HOME");
  if (symbols.build_id_cache.empty() && symbols.uses_own_root() && home)
    symbols.build_id_cache = Path(home) / ".debug";
  return symbols;
}

void add_symbol_options(Options& options, CommonOptions& common) {
  SymbolOptions& symbols = common.symbols;
  options.section("Symbols");
  options.value("--symfs", "DIR",
                "look for binaries under this directory; may be repeated, with / for the usual places",
                [&](const std::string& path) { symbols.symfs.push_back(existing_directory(path)); });
  options.value("--buildid-dir", "DIR", "the build-id cache (default: ~/.debug)",
                [&](const std::string& path) { symbols.build_id_cache = existing_directory(path); });
  options.value("--kallsyms", "FILE", "the kernel's symbols, as in /proc/kallsyms",
                set_readable_file(symbols.kallsyms));
  options.value("-k,--vmlinux", "FILE", "the kernel's image", set_kernel_image(symbols.vmlinux));
  options.flag("--ignore-vmlinux", "do not look for a vmlinux", symbols.ignore_vmlinux);
  options.toggle("demangle", "show C++, Rust, OCaml and Java names demangled (default)", symbols.demangle);
  options.text("--tasks-from", "FILE", "start from the tasks in this file from perfmill snapshot",
               common.tasks_from);
  options.flag("-f,--force", "accepted for perf's sake; any owner's file is read", [] {});
  options.flag("-m,--modules", "accepted for perf's sake; modules are always loaded", [] {});
}

void add_filter_options(Options& options, Filters& filters, Plan& plan, FilterLetters letters) {
  const auto names = [&](const char* in_report, const char* in_diff, const char* name) {
    return std::string(letters == FilterLetters::none
                           ? ""
                           : (letters == FilterLetters::report ? in_report : in_diff)) +
           name;
  };
  options.section("Filters");
  options.value(names("-c,", "-C,", "--comms"), "LIST", "show only these commands; file://PATH reads a list",
                add_names_to(options, filters.comms));
  options.value(names("-d,", "-d,", "--dsos"), "LIST", "show only samples that were taken in these binaries",
                add_names_to(options, filters.dsos));
  options.value(names("-S,", "-S,", "--symbols"), "LIST",
                "show only samples that were taken in these symbols", add_names_to(options, filters.symbols));
  options.text("--symbol-filter", "TEXT", "show only symbols that contain this", filters.symbol_substring);
  options.value("--cgroups", "LIST", "show only these cgroups and those below them",
                add_names_to(options, filters.cgroups));
  options.value("--pid", "LIST", "show only these processes", add_ids_to(filters.pids));
  options.value("--tid", "LIST", "show only these threads", add_ids_to(filters.tids));
  options.value("--socket-filter", "N", "show only this socket", [&](const std::string& text) {
    filters.socket = parse_number<int32_t>(text);
    if (!filters.socket) fail("'{}' is not a socket's number", text);
  });
  options.value(names("-C,", "", "--cpu"), "LIST", "count only these CPUs, as in 0,2-5",
                [&](const std::string& text) {
                  const std::vector<int32_t> cpus = parse_cpu_list(text).value_or(std::vector<int32_t>{});
                  if (cpus.empty()) fail("'{}' is not a list of CPUs such as 0,2-5", text);
                  filters.cpus.append_range(cpus);
                });
  options.flag(names("-U,", "", "--hide-unresolved"), "count only samples and frames that have a symbol",
               filters.hide_unresolved);
  const bool is_diff = letters == FilterLetters::diff;
  options.value("--time", is_diff ? "RANGE[:RANGE]..." : "RANGE",
                "count only START,STOP in seconds, or slices such as 10%/2 and 0%-10%",
                [&plan, is_diff](const std::string& text) {
                  const bool is_by_input = is_diff && text.contains(':');
                  plan.time_filter = is_by_input ? TimeFilter() : TimeFilter(text);
                  plan.time_filter_by_input.clear();
                  for (const std::string_view range : split(is_by_input ? std::string_view(text) : "", ":"))
                    plan.time_filter_by_input.emplace_back(range);
                });
}

void add_max_stack_option(Options& options, Plan& plan) {
  options.number<uint32_t>("--max-stack", "keep this many innermost frames (default: 127)", plan.max_stack, 0,
                           Row::max_frames);
}

void add_stack_options(Options& options, Plan& plan) {
  add_max_stack_option(options, plan);
  options.flag("--inline", "show inlined functions in all stacks (default: only in unwound ones)",
               [&] { plan.inlines = Inlines::all_stacks; });
  options.flag("--no-inline", "", [&] { plan.inlines = Inlines::none; });
}

void add_time_quantum_option(Options& options, Plan& plan) {
  options.value("--time-quantum", "TIME", "the step of the time key, in s, ms, us or ns (default: 100ms)",
                [&](const std::string& text) { plan.time_quantum = parse_nanoseconds(text); });
}

void add_separator_option(Options& options, std::string& separator) {
  options.value("-t,--field-separator", "TEXT", "between columns; --format csv is better for programs",
                [&separator](const std::string& text) {
                  if (text == ".") fail("'{}' cannot be the field separator", text);
                  separator = text;
                });
}

void add_percentage_option(Options& options, bool& is_relative) {
  options.choice("--percentage", {"absolute", "relative"},
                 "of all samples (default), or of those that filters show",
                 [&is_relative](size_t index) { is_relative = index == 1; });
}

void add_gate_options(Options& options, GateOptions& gate) {
  options.number<double>("--fail-above", "the growth, in percent, that is tolerated (default: 5)",
                         gate.fail_above, 0, 1e6);
  options.value("--confidence", "P", "that no function fails by chance, as 0.99 or 99 (default: 0.99)",
                [&gate](const std::string& text) {
                  const double value = parse_number<double>(text).value_or(0);
                  gate.confidence = value > 1 ? value / 100 : value;
                  if (!(gate.confidence >= 0.5 && gate.confidence < 1))
                    fail("--confidence takes a probability from 0.5 to below 1, not '{}'", text);
                });
  options.number<uint64_t>("--min-samples",
                           "judge functions that have this many samples in some run (default: 100)",
                           gate.min_samples, 1, UINT64_MAX);
  options.value("--ignore", "REGEX", "do not judge these functions; may be repeated",
                [&gate](const std::string& pattern) { gate.ignore.push_back(pattern); });
  options.choice("--metric", {"period", "share"},
                 "period for runs of fixed work (default), share for runs of fixed duration", gate.metric);
  options.text("-e,--event", "NAME", "the event to judge (default: the first that has samples)", gate.event);
  options.flag("--kernel", "judge kernel functions too", gate.includes_kernel);
}

void add_guest_options(Options& options, Filters* filters, SymbolOptions& symbols) {
  const auto showing_guests = [&options, filters](const Options::Take& take) {
    return [&options, filters, take](const std::string& path) {
      take(path);
      if (filters && !options.was_given("--no-guest")) filters->shows_guests = true;
    };
  };
  options.section("Guests");
  if (filters) {
    options.toggle("guest",
                   filters->shows_guests
                       ? "show guests' samples (default)"
                       : "show guests' samples (default: if one of the options below is given)",
                   filters->shows_guests);
    options.toggle("host", "show the host's samples (default)", filters->shows_host);
  }
  options.value("--guestkallsyms", "FILE", "a copy of the guest's /proc/kallsyms",
                showing_guests(set_readable_file(symbols.guest_kallsyms)));
  options.value("--guestmodules", "FILE", "a copy of the guest's /proc/modules",
                showing_guests(set_readable_file(symbols.guest_modules)));
  options.value("--guestvmlinux", "FILE", "the guest's kernel image",
                showing_guests(set_kernel_image(symbols.guest_vmlinux)));
  options.value("--guestmount", "DIR", "has each guest's root in a directory named by its pid",
                showing_guests(
                    [&symbols](const std::string& path) { symbols.guest_mount = existing_directory(path); }));
}

}  // namespace perfmill
