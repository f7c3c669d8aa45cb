// Finds the ELF files of a binary: itself, its cached copy and its separate debug file.
#pragma once

#include <functional>
#include <span>

#include "core/symbols/dso_spec.h"
#include "core/symbols/elf_file.h"

namespace perfmill {

inline constexpr std::string_view denied_problem = "permission denied";

// One file may fill several roles.
struct BinaryFiles {
  std::shared_ptr<ElfFile> runtime;  // segments, PLT and .eh_frame
  std::shared_ptr<ElfFile> symbols;  // .symtab
  std::shared_ptr<ElfFile> dwarf;    // .debug_info
  std::shared_ptr<ElfFile> debug_frame;
  bool has_only_debug_file = false;  // as `runtime` too, though it has no .eh_frame
  std::string problem;               // why there is no file
  std::vector<Path> consulted;

  // Keeps `file` for the roles that are open and that it can fill.
  void offer(const std::shared_ptr<ElfFile>& file);
};

// The directories in which `perf record` and `perf archive` keep a binary's files.
std::vector<Path> cache_directories(const SymbolOptions& options, Bytes build_id);
// `path` under each of the user's roots.
std::vector<Path> under_roots(const SymbolOptions& options, const Path& path);

// `containers` is asked for their roots only if a local binary is nowhere else.
using ListRoots = std::function<std::span<const Path>()>;
BinaryFiles find_binary(const DsoSpec& spec, const SymbolOptions& options, const ListRoots& containers = {});

// Null unless it has symbols and the recorded build id, if there is one.
std::shared_ptr<ElfFile> open_vmlinux(const Path& path, Bytes build_id);

// The file into which dwz moved what `debug_file` shares with others. Null if there is none.
std::shared_ptr<ElfFile> find_dwarf_supplement(const ElfFile& debug_file, const SymbolOptions& options);

}  // namespace perfmill
