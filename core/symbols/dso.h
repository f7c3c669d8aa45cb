// A binary that was mapped, and what is loaded of it on first use.
#pragma once

#include <map>
#include <mutex>

#include "core/base/lazy.h"
#include "core/symbols/dso_spec.h"
#include "core/symbols/symbol_table.h"

namespace perfmill {

class CallFrames;
class DsoStore;
class DwarfFile;
class SourceLines;
class SymbolLoader;
struct LoadedDso;

// Safe to use from several threads.
class Dso {
 public:
  Dso(DsoStore& store, DsoSpec spec, uint32_t serial);
  Dso(const Dso&) = delete;
  Dso& operator=(const Dso&) = delete;
  ~Dso();

  const DsoSpec& spec() const { return spec_; }
  static constexpr uint32_t serial_limit = 1U << 26;
  // Unique in a run, never zero and under the limit, for caches to key on.
  uint32_t serial() const { return serial_; }

  // For a profile that names no symbols: it loads nothing.
  DsoId id_without_symbols() const { return id_without_symbols_; }
  DsoId id();

  const SymbolTable& symbols();
  // Returns at once if another thread is at it, so that threads that need the same binaries share them out.
  void load_unless_claimed() {
    if (loaded_.claim()) loaded();
  }

  std::optional<ElfAddress> address_of(FileOffset offset);
  // Null if the binary has no DWARF.
  SourceLines* source_lines();
  // Null if the binary was not found.
  CallFrames* call_frames();

 private:
  friend class DsoStore;

  LoadedDso& loaded();
  DwarfFile& dwarf();
  DsoId describe(std::string_view problem);

  DsoStore& store_;
  DsoSpec spec_;
  uint32_t serial_;
  DsoId id_without_symbols_;
  DsoId id_{};
  Lazy<LoadedDso> loaded_;
  Lazy<DwarfFile> dwarf_;
  Lazy<SourceLines> source_lines_;
  Lazy<CallFrames> call_frames_;
};

// Every binary of a run, shared by all its processes and inputs.
class DsoStore {
 public:
  DsoStore(SymbolOptions options, StringTable& strings, DsoTable& infos);
  DsoStore(const DsoStore&) = delete;
  DsoStore& operator=(const DsoStore&) = delete;
  ~DsoStore();

  const SymbolOptions& options() const;
  Dso& get(const DsoSpec& spec);
  struct Search {
    std::string build_id;     // that was expected
    std::vector<Path> paths;  // whether or not they were there
  };
  // Where the binary's symbols were looked for.
  Search search_for(DsoId dso);

 private:
  friend class Dso;

  void note_search(DsoId dso, Search search);

  StringTable& strings_;
  DsoTable& infos_;
  std::unique_ptr<SymbolLoader> loader_;
  std::mutex mutex_;
  std::map<DsoSpec, Dso> dsos_;
  std::map<DsoId, Search> searches_;
};

}  // namespace perfmill
