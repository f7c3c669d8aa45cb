#pragma once

#include <elfutils/libdw.h>

#include "core/base/buffer.h"
#include "core/base/pool.h"
#include "core/symbols/elf_file.h"

namespace perfmill {

// libdw gives null for a name that is missing.
inline std::string_view or_empty(const char* text) { return text ? text : ""; }

// From a binary's first instruction to its last. A linker moves what describes dropped code to address 0, or
// to its offset in its section, so that mostly starts outside.
struct CodeSpan {
  ElfAddress begin{};
  ElfAddress end{};

  // With its end, where a last row closes.
  bool contains(ElfAddress address) const { return begin <= address && address <= end; }
};

// A libdw handle serves one thread at a time, so each thread borrows its own, over shared bytes.
class DwarfFile {
 public:
  using DwarfPtr = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;
  struct Handle {
    DwarfPtr supplement;
    DwarfPtr dwarf;
  };

  // `supplement` is the file that dwz made for it, if any.
  explicit DwarfFile(std::shared_ptr<ElfFile> file, std::shared_ptr<ElfFile> supplement = nullptr);

  // Its `dwarf` is null if libdw cannot read the file. Strings stay valid after the loan ends.
  Pool<Handle>::Loan borrow();
  // One to keep, which does not know the supplement.
  DwarfPtr open() const;

  const ElfFile& elf() const { return *file_; }
  CodeSpan code() const { return code_; }

  // Call it before libdw reads .debug_frame.
  void hide_dropped_frames() const;

 private:
  std::shared_ptr<ElfFile> file_;
  CodeSpan code_;
  std::unique_ptr<DwarfFile> supplement_;
  std::vector<Buffer<char>> unpacked_;  // the bytes of zstd sections, which libelf points into
  Pool<Handle> handles_;
};

}  // namespace perfmill
