// libdw's handles for a binary's call-frame rules.
//
// libdw remembers each function's entry as it meets it, and prefers those. Where entries overlap or the index
// is wrong, an answer would depend on what that handle was asked before, and so on timing.
#pragma once

#include "core/symbols/dwarf_file.h"

namespace perfmill {

class FrameTables {
 public:
  using OwnedTable = std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)>;

  // For one thread at a time. All answer alike. Each is null if the binary has no such table.
  class Handles {
   public:
    explicit Handles(const FrameTables& tables);

    Dwarf_CFI* eh_frame() const { return eh_frame_.get(); }
    // Read on first use, since it has no index.
    Dwarf_CFI* debug_frame();

   private:
    OwnedTable eh_frame_{nullptr, dwarf_cfi_end};
    const DwarfFile* unopened_;
    DwarfFile::DwarfPtr dwarf_{nullptr, dwarf_end};
  };

  // `debug_frame` may be null.
  FrameTables(ElfFile& runtime, const DwarfFile* debug_frame);

 private:
  ElfFile& runtime_;
  const DwarfFile* debug_frame_;
};

}  // namespace perfmill
