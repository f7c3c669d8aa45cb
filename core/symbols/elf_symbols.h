#pragma once

#include <absl/functional/function_ref.h>

#include "core/format/cursor.h"
#include "core/symbols/elf_file.h"
#include "core/symbols/symbol_table.h"

namespace perfmill {

// A .symtab or .dynsym with its strings. Safe to read from several threads.
class ElfSymbols {
 public:
  ElfSymbols(const ElfFile& file, const ElfSection& table)
      : data_(table ? table.data() : nullptr),
        names_(file.section_at(table.header.sh_link).bytes()),
        size_(data_ ? data_->d_size / gelf_fsize(file.handle(), ELF_T_SYM, 1, EV_CURRENT) : 0) {}

  size_t size() const { return size_; }
  GElf_Sym operator[](size_t index) const {
    GElf_Sym symbol{};
    if (index < size_) gelf_getsym(data_, static_cast<int>(index), &symbol);
    return symbol;
  }
  std::string_view name(const GElf_Sym& symbol) const {
    Cursor in(names_);
    in.skip(symbol.st_name);
    return in.take_text(in.remaining());
  }
  void prefetch_name(const GElf_Sym& symbol) const {
    prefetch_lines(names_.data() + std::min<size_t>(symbol.st_name, names_.size()), 2);
  }

 private:
  Elf_Data* data_;
  Bytes names_;
  size_t size_;
};

// Says where an address in a section lies in the mapped file, if anywhere.
using PlaceSymbol = absl::FunctionRef<std::optional<FileOffset>(ElfAddress, const ElfSection&)>;

// Adds the functions, objects and labels of one symbol table, which may be absent.
void list_elf_symbols(const ElfFile& file, const ElfSection& table, PlaceSymbol place,
                      Buffer<ListedSymbol>& symbols);

std::optional<ElfAddress> find_elf_symbol(const ElfFile& file, std::string_view name);

}  // namespace perfmill
