#include "core/symbols/elf_symbols.h"

namespace perfmill {
namespace {

bool is_function(const GElf_Sym& symbol) {
  return GELF_ST_TYPE(symbol.st_info) == STT_FUNC || GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
}

bool names_a_place(const GElf_Sym& symbol, const ElfSection& section) {
  if (symbol.st_shndx >= SHN_LORESERVE || (section.header.sh_flags & SHF_ALLOC) == 0) return false;
  if (is_function(symbol) || GELF_ST_TYPE(symbol.st_info) == STT_OBJECT) return true;
  const int visibility = GELF_ST_VISIBILITY(symbol.st_other);
  return GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE && visibility != STV_HIDDEN &&
         visibility != STV_INTERNAL && (section.name.contains("text") || section.name.contains("data"));
}

Binding binding_of(const GElf_Sym& symbol) {
  if (GELF_ST_BIND(symbol.st_info) == STB_WEAK) return Binding::weak;
  return GELF_ST_BIND(symbol.st_info) == STB_GLOBAL ? Binding::global : Binding::local;
}

}  // namespace

void list_elf_symbols(const ElfFile& file, const ElfSection& table, PlaceSymbol place,
                      Buffer<ListedSymbol>& symbols) {
  const ElfSymbols entries(file, table);
  const int machine = file.header().e_machine;
  const bool has_mapping_symbols = machine == EM_ARM || machine == EM_AARCH64 || machine == EM_RISCV;
  const size_t first = symbols.size();
  symbols.resize(first + entries.size());
  for_each_index(entries.size(), 4096, [&](size_t index) {
    symbols[first + index] = {};
    entries.prefetch_name(entries[index + 16]);
    const GElf_Sym entry = entries[index];
    const ElfSection section = file.section_at(entry.st_shndx);
    if (!names_a_place(entry, section)) return;
    const std::string_view name = entries.name(entry);
    if (has_mapping_symbols && name.starts_with('$')) return;
    const uint64_t thumb_bit = machine == EM_ARM && is_function(entry) ? 1 : 0;
    if (const std::optional<FileOffset> start = place(ElfAddress{entry.st_value & ~thumb_bit}, section))
      symbols[first + index] = {
          .start = *start, .size = entry.st_size, .name = name, .binding = binding_of(entry)};
  });
  std::erase_if(symbols, [](const ListedSymbol& symbol) { return symbol.name.empty(); });
}

std::optional<ElfAddress> find_elf_symbol(const ElfFile& file, std::string_view name) {
  const ElfSymbols symbols(file, file.section(".symtab"));
  for (size_t index = 0; index < symbols.size(); ++index)
    if (const GElf_Sym symbol = symbols[index]; symbols.name(symbol) == name)
      return ElfAddress{symbol.st_value};
  return std::nullopt;
}

}  // namespace perfmill
