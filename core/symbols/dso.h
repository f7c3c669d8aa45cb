// A binary that was mapped, and what is loaded of it on first use.
#pragma once

#include "core/base/lazy.h"
#include "core/symbols/dso_spec.h"
#include "core/symbols/symbol_table.h"

namespace perfmill {

class CallFrames;
class DsoStore;
class DwarfFile;
class ElfFile;
class SourceLines;
struct LoadedDso;

// Safe to use from several threads.
class Dso {
 public:
  // A kernel lies elsewhere after each boot. All its boots share what is loaded for the `unmoved` one.
  Dso(DsoStore& store, DsoSpec spec, uint32_t serial, std::shared_ptr<Dso> unmoved);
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
  // Where its symbols() have that offset.
  FileOffset listed_offset(FileOffset offset);
  void load() { id(); }
  // Returns at once if another thread is at it, so that threads that need the same binaries share them out.
  void load_unless_claimed() {
    if (source().loaded_.claim()) loaded();
  }

  std::optional<ElfAddress> address_of(FileOffset offset);
  // Null if the binary has no DWARF.
  SourceLines* source_lines();
  // Null if the binary was not found.
  CallFrames* call_frames();
  bool has_only_debug_file();
  bool has_only_exports();

 private:
  Dso& source() { return unmoved_ ? *unmoved_ : *this; }
  LoadedDso& loaded();
  DwarfFile& dwarf_in(const std::shared_ptr<ElfFile>& file);
  DsoId describe(std::string_view problem);
  void account_for(size_t bytes);

  DsoStore& store_;
  DsoSpec spec_;
  uint32_t serial_;
  std::shared_ptr<Dso> unmoved_;
  DsoId id_without_symbols_;
  DsoId id_{};
  std::atomic<size_t> bytes_{0};
  Lazy<LoadedDso> loaded_;
  Lazy<DwarfFile> dwarf_;
  Lazy<DwarfFile> frames_apart_;  // where .debug_frame is in another file
  Lazy<SourceLines> source_lines_;
  Lazy<CallFrames> call_frames_;
};

}  // namespace perfmill
