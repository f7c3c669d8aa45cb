// Groups of options that several commands have.
#pragma once

#include "pipeline/cli/command.h"
#include "stages/views/selection.h"

namespace perfmill {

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

}  // namespace perfmill
