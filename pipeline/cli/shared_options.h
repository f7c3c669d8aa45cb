// Groups of options that several commands have.
#pragma once

#include "pipeline/cli/command.h"
#include "stages/views/selection.h"

namespace perfmill {

// The inputs of a command.
class InputList {
 public:
  void add(const Path& path) { paths_.push_back(path); }
  void add_option(Options& options);

  // perf.data, if none was given.
  std::vector<Path> paths() const { return paths_.empty() ? std::vector<Path>{"perf.data"} : paths_; }
  std::vector<Input> inputs(Run& run) const;

 private:
  std::vector<Path> paths_;
};

void add_symbol_options(Options& options, CommonOptions& common);
// perf diff gives -c and -C other meanings than perf report does.
enum class FilterLetters : uint8_t { report, diff, none };
void add_filter_options(Options& options, Filters& filters, Plan& plan, FilterLetters letters);
void add_max_stack_option(Options& options, Plan& plan);
void add_stack_options(Options& options, Plan& plan);
void add_time_quantum_option(Options& options, Plan& plan);
void add_separator_option(Options& options, std::string& separator);
void add_percentage_option(Options& options, bool& is_relative);
// Guests are shown once their symbols are given, or with --guest. Without `filters`, only the symbols.
void add_guest_options(Options& options, Filters* filters, SymbolOptions& symbols);

struct GateOptions;
void add_gate_options(Options& options, GateOptions& gate);

// Adds ~/.debug, unless --symfs or --buildid-dir replaces it.
SymbolOptions with_default_cache(SymbolOptions symbols);

// Refuses what cannot be a vmlinux, such as a vmlinuz.
void check_kernel_image(const Path& path);

// "8G", "512M" or bytes.
uint64_t parse_size(const std::string& text);
std::vector<std::string> parse_list(const std::string& text);
// "KEY=VALUE".
std::pair<std::string, std::string> parse_assignment(std::string_view option, const std::string& text);

}  // namespace perfmill
