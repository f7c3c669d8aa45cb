#include "pipeline/cli/help.h"

#include <absl/strings/str_replace.h>

#include "stages/views/columns.h"

namespace perfmill {
namespace {

constexpr std::string_view tagline = "analyses Linux perf.data recordings on all cores";
constexpr std::string_view exit_statuses =
    "0 done; 1 a gate failed; 2 bad usage, unreadable input or unwritable output; 3 done, but part of the "
    "input was damaged or failed.";

// A switch with no help of its own is the negation of the one before it.
std::vector<Options::Listed> documented(const Options& options) {
  std::vector<Options::Listed> listed;
  for (Options::Listed option : options.listed()) {
    option.names =
        absl::StrReplaceAll(option.names, {{",", ", "}}) + (option.value.empty() ? "" : ' ' + option.value);
    if (option.help.empty()) {
      listed.back().names += ", " + option.names;
    } else {
      listed.push_back(std::move(option));
    }
  }
  return listed;
}

std::string overview() {
  std::string text = fmt::format("perfmill {}.\n\nUsage: perfmill COMMAND [OPTIONS]\n\n", tagline);
  std::string examples;
  for (const auto& command : CommandLine::all_commands()) {
    const Command::Help help = command->help();
    append_format(text, "  {:<10}{}\n", help.name, help.summary);
    append_format(examples, "  perfmill {} {}\n", help.name, help.examples.front());
  }
  return fmt::format(
      "{}\nExamples:\n{}\nperfmill COMMAND --help lists a command's options.\nExit status: {}\n", text,
      examples, exit_statuses);
}

std::string roff(std::string_view text) {
  return "\\&" + absl::StrReplaceAll(std::string(text), {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}});
}

std::string man_page() {
  std::string text = fmt::format(
      ".TH PERFMILL 1 \"\" \"perfmill {}\"\n.SH NAME\nperfmill \\- {}\n.SH SYNOPSIS\n.B perfmill\n.I "
      "COMMAND\n[\\fIOPTIONS\\fR]\n",
      PERFMILL_VERSION, tagline);
  for (auto& command : CommandLine::all_commands()) {
    const CommandLine line(std::move(command));
    const Command::Help help = line.command().help();
    append_format(text, ".SH \"perfmill {}\"\n.B perfmill {} {}\n.PP\n{}.\n", help.name, help.name,
                  roff(help.arguments), roff(help.summary));
    for (const Options::Listed& option : documented(line.options()))
      append_format(text, ".TP\n.B {}\n{}\n", roff(option.names), roff(option.help));
    text += ".PP\nExamples:\n.PP\n.EX\n";
    for (const std::string_view example : help.examples)
      append_format(text, "perfmill {} {}\n", help.name, roff(example));
    text += ".EE\n";
  }
  return fmt::format(R"({}.SH EXIT STATUS
{}
.SH ENVIRONMENT
.TP
.B HOME
holds perf's build-id cache, .debug
.TP
.B TMPDIR
holds unpacked archives, and piped data that has to wait
.SH FILES
The manual, example jobs (configs) and example recordings are in share/doc/perfmill, under the prefix
that perfmill was installed in.
.SH SEE ALSO
.BR perf\-record (1),
.BR perf\-report (1)
)",
                     text, roff(exit_statuses));
}

// With a space between them. Empty unless they can be listed.
std::string values_of(const Options::Listed& option) {
  if (!option.suggestions.empty()) return fmt::to_string(fmt::join(option.suggestions, " "));
  if (option.value.contains('|')) return absl::StrReplaceAll(option.value, {{"|", " "}});
  return option.value == "KEYS" ? fmt::to_string(fmt::join(column_names(), " ")) : "";
}

std::string bash_completion() {
  std::string names;
  std::string cases;
  for (auto& command : CommandLine::all_commands()) {
    const CommandLine line(std::move(command));
    const std::string_view name = line.command().help().name;
    append_format(names, "{} ", name);
    std::string words;
    for (const Options::Listed& option : line.options().listed()) {
      const std::vector<std::string_view> spellings = split(option.names, ",");
      append_format(words, "{} ", spellings.back());
      if (const std::string values = values_of(option); !values.empty())
        for (const std::string_view spelling : spellings)
          append_format(cases, "    {}:{}:*) words='{}' ;;\n", name, spelling, values);
    }
    append_format(cases, "    {}:*:-*) words='{}' ;;\n", name, trim(words));
  }
  // bash splits --sort=comm,dso at the equals sign, but not at the comma.
  return fmt::format(R"(_perfmill() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} option=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  [[ $option == = ]] && option=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word == = ]] && word=
  case ${{COMP_WORDS[1]}}:$option:$word in
{0}    help:help:*) words='{1}' ;;
  esac
  ((COMP_CWORD == 1)) && words='{1}help --help --version'
  mapfile -t COMPREPLY < <(compgen -P "${{word%"${{word##*[,+]}}"}}" -W "$words" -- "${{word##*[,+]}}")
}}
complete -o default -F _perfmill perfmill
)",
                     cases, names);
}

}  // namespace

std::string command_help(const CommandLine& line) {
  constexpr size_t help_column = 32;
  const Command::Help help = line.command().help();
  std::string text = fmt::format("Usage: perfmill {} {}\n\n{}.\n", help.name, help.arguments, help.summary);
  std::string section;
  for (const Options::Listed& option : documented(line.options())) {
    if (std::exchange(section, option.section) != option.section) append_format(text, "\n{}:\n", section);
    const std::string names = option.names.size() < help_column
                                  ? option.names
                                  : option.names + '\n' + std::string(help_column + 2, ' ');
    append_format(text, "  {:<{}}{}\n", names, help_column, option.help);
  }
  text += "\nExamples:\n";
  for (const std::string_view example : help.examples)
    append_format(text, "  perfmill {} {}\n", help.name, example);
  return text;
}

std::optional<std::string> program_text(std::span<const std::string> arguments) {
  const std::string& first = arguments.front();
  if (first == "help" && arguments.size() > 1)
    return command_help(CommandLine(CommandLine::command_named(arguments[1])));
  if (first == "help" || first == "--help" || first == "-h") return overview();
  if (first == "version" || first == "--version") return "perfmill " PERFMILL_VERSION "\n";
  if (first == "--man") return man_page();
  if (first == "--completion") return bash_completion();
  return std::nullopt;
}

}  // namespace perfmill
