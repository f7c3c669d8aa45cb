#pragma once

#include "core/symbols/elf_symbols.h"

namespace perfmill {

// Adds a `name@plt` for each stub of `file`, whose .symtab is in `full`. `names` keeps the text.
void list_plt_symbols(const ElfFile& file, const ElfFile& full, StringTable& names,
                      Buffer<ListedSymbol>& symbols);

}  // namespace perfmill
