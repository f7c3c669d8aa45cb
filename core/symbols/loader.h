// Loads the symbols of each kind of binary.
#pragma once

#include <map>
#include <mutex>

#include "core/symbols/find_binary.h"
#include "core/symbols/symbol_lists.h"

namespace perfmill {

struct KallsymsFile {
  explicit KallsymsFile(const Path& path);

  std::unique_ptr<MappedFile> mapped;
  std::string text;
  std::optional<Kallsyms> list;
};

struct LoadedDso {
  SymbolTable symbols;
  BinaryFiles files;
  std::optional<Address> listed_reference;  // a kernel's reference symbol
  // What names point into.
  std::string text;
  std::vector<std::shared_ptr<const KallsymsFile>> kallsyms;
  std::shared_ptr<ElfFile> mini_debug_info;
  bool has_only_exports = false;
  std::string problem;          // why there are no symbols
  std::vector<Path> consulted;  // whether or not they were there

  // In bytes, without what DWARF takes later.
  size_t rough_size() const;
};

// How far the recorded kernel lay from where it is listed. 0 if either is unknown.
uint64_t relocation(const DsoSpec& spec, std::optional<Address> listed_reference);

// Safe to use from several threads.
class SymbolLoader {
 public:
  explicit SymbolLoader(SymbolOptions options) : options_(std::move(options)) {}

  const SymbolOptions& options() const { return options_; }
  std::unique_ptr<LoadedDso> load(const DsoSpec& spec);

 private:
  void load_elf(const DsoSpec& spec, LoadedDso& dso);
  void load_jit_map(const DsoSpec& spec, LoadedDso& dso) const;
  void load_kernel(const DsoSpec& spec, LoadedDso& dso);
  void load_module(const DsoSpec& spec, LoadedDso& dso);
  bool load_vmlinux(const DsoSpec& spec, const Path& path, LoadedDso& dso) const;

  Path given_kallsyms(const DsoSpec& spec) const;
  std::vector<Path> vmlinux_paths(const DsoSpec& spec) const;
  std::vector<Path> kallsyms_paths(const DsoSpec& spec) const;
  const Kallsyms* kallsyms(const Path& path, LoadedDso& user);
  SymbolTable::Names elf_names() const;

  SymbolOptions options_;
  StringTable plt_names_;
  std::once_flag has_listed_containers_;
  std::vector<Path> container_roots_;
  std::mutex mutex_;
  std::map<Path, std::weak_ptr<const KallsymsFile>> kallsyms_;
};

}  // namespace perfmill
