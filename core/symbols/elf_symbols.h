#pragma once

#include <absl/functional/function_ref.h>

#include "core/symbols/elf_file.h"
#include "core/symbols/symbol_table.h"

namespace perfmill {

// Says where an address in a section lies in the mapped file, if anywhere.
using PlaceSymbol = absl::FunctionRef<std::optional<FileOffset>(ElfAddress, const ElfSection&)>;

// Adds the functions, objects and labels of one symbol table, which may be absent.
void list_elf_symbols(const ElfFile& file, const ElfSection& table, PlaceSymbol place,
                      Buffer<ListedSymbol>& symbols);

// Adds a `name@plt` for each stub. `names` keeps the text.
void list_plt_symbols(const ElfFile& file, StringTable& names, Buffer<ListedSymbol>& symbols);

std::optional<ElfAddress> find_elf_symbol(const ElfFile& file, std::string_view name);

}  // namespace perfmill
