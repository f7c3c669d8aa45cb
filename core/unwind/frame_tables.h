// libdw's handles for a binary's call-frame rules.
//
// libdw remembers each function's entry as it meets it, and prefers those. Where entries overlap or the index
// is wrong, an answer would depend on what that handle was asked before, and so on timing.
#pragma once

#include "core/symbols/dwarf_file.h"

namespace perfmill {

class FrameTables {
 public:
  // For one thread at a time. Each answers alike.
  struct Handles {
    std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frame;
    DwarfFile::DwarfPtr dwarf{nullptr, dwarf_end};
    Dwarf_CFI* debug_frame = nullptr;
  };

  // `debug_frame` may be null.
  FrameTables(ElfFile& runtime, const DwarfFile* debug_frame);

  Handles open() const;

 private:
  ElfFile& runtime_;
  const DwarfFile* debug_frame_;
};

}  // namespace perfmill
