#include "core/symbols/plt.h"

#include <absl/container/flat_hash_map.h>

namespace perfmill {
namespace {

struct Relocation {
  ElfAddress slot{};
  std::string_view symbol;
  ElfAddress resolver{};  // of an IFUNC, which has no symbol
};

std::vector<Relocation> read_relocations(const ElfFile& file, const ElfSection& section) {
  std::vector<Relocation> relocations;
  Elf_Data* data = section ? section.data() : nullptr;
  const ElfSymbols symbols(file, file.section_at(section.header.sh_link));
  const bool has_addends = section.header.sh_type == SHT_RELA;
  for (int index = 0; data; ++index) {
    GElf_Rela entry{};
    GElf_Rel plain{};
    if (has_addends ? !gelf_getrela(data, index, &entry) : !gelf_getrel(data, index, &plain)) break;
    if (!has_addends) entry = {plain.r_offset, plain.r_info, 0};
    // Large libraries have a million other relocations, and none is a stub's.
    if (section.name == ".rela.dyn" && GELF_R_TYPE(entry.r_info) != R_X86_64_GLOB_DAT &&
        GELF_R_TYPE(entry.r_info) != R_X86_64_IRELATIVE)
      continue;
    relocations.push_back({ElfAddress{entry.r_offset}, symbols.name(symbols[GELF_R_SYM(entry.r_info)]),
                           static_cast<ElfAddress>(entry.r_addend)});
  }
  return relocations;
}

class PltLister {
 public:
  PltLister(const ElfFile& file, const ElfFile& full, StringTable& names, Buffer<ListedSymbol>& symbols)
      : file_(file), full_(full), names_(names), symbols_(symbols) {}

  // Every linker's stub jumps through its slot, so following the jump works for all layouts.
  void list_by_jump() {
    absl::flat_hash_map<ElfAddress, Relocation> slots;
    for (const char* name : {".rela.plt", ".rela.iplt", ".rela.dyn"})
      if (std::string_view(name) != ".rela.dyn" || file_.section(".plt.got") || file_.section(".iplt"))
        for (const Relocation& relocation : read_relocations(file_, file_.section(name)))
          slots[relocation.slot] = relocation;
    for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
      const ElfSection section = file_.section(name);
      const Bytes code = section.bytes();
      const size_t size =
          code.size() % 16 != 0 || code.substr(std::min<size_t>(6, code.size())).starts_with("\x66\x90") ? 8
                                                                                                         : 16;
      for (size_t start = 0; start + size <= code.size(); start += size) {
        const size_t jump = code.substr(start, size).find("\xff\x25");
        if (jump == Bytes::npos) continue;
        const int64_t distance = Cursor(code, file_.order()).peek<int32_t>(start + jump + 2);
        const auto slot = slots.find(
            ElfAddress{section.header.sh_addr + start + jump + 6 + static_cast<uint64_t>(distance)});
        if (slot != slots.end()) add(section.header.sh_offset + start, size, slot->second);
      }
    }
  }

  void list_in_order(uint64_t header_size, uint64_t stub_size, std::string_view section = ".plt") {
    const ElfSection plt = file_.section(section);
    const ElfSection table =
        file_.section(".rela.plt") ? file_.section(".rela.plt") : file_.section(".rel.plt");
    uint64_t start = header_size;
    for (const Relocation& relocation : read_relocations(file_, table)) {
      if (start + stub_size > plt.header.sh_size) break;
      add(plt.header.sh_offset + start, stub_size, relocation);
      start += stub_size;
    }
  }

 private:
  void add(uint64_t offset, uint64_t size, const Relocation& relocation) {
    const std::string_view target =
        relocation.symbol.empty() ? ifunc_at(relocation.resolver) : relocation.symbol;
    const std::string name =
        target.empty() ? fmt::format("offset_{:#x}@plt", offset) : fmt::format("{}@plt", target);
    symbols_.push_back({.start = FileOffset{offset}, .size = size, .name = names_[names_.intern(name)]});
  }

  std::string_view ifunc_at(ElfAddress resolver) {
    if (!std::exchange(listed_ifuncs_, true))
      for (const ElfSymbols& symbols :
           {ElfSymbols(file_, file_.section(".dynsym")), ElfSymbols(full_, full_.section(".symtab"))}) {
        for (size_t index = 0; index < symbols.size(); ++index)
          if (const GElf_Sym symbol = symbols[index]; GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
            ifuncs_.emplace(ElfAddress{symbol.st_value}, symbols.name(symbol));
      }
    const auto found = ifuncs_.find(resolver);
    return found == ifuncs_.end() ? std::string_view() : found->second;
  }

  const ElfFile& file_;
  const ElfFile& full_;
  StringTable& names_;
  Buffer<ListedSymbol>& symbols_;
  absl::flat_hash_map<ElfAddress, std::string_view> ifuncs_;
  bool listed_ifuncs_ = false;
};

}  // namespace

void list_plt_symbols(const ElfFile& file, const ElfFile& full, StringTable& names,
                      Buffer<ListedSymbol>& symbols) {
  const ElfSection plt = file.section(".plt");
  // Without a size it reaches the first stub, and stops a sizeless _init before it. A debug file has no
  // stubs, but still says where they are.
  for (const ElfSection& section : file.sections())
    if (const auto start =
            section.name == ".plt" ? file.offset_of(ElfAddress{section.header.sh_addr}) : std::nullopt)
      symbols.push_back({.start = *start, .name = ".plt", .binding = Binding::weak});
  PltLister lister(file, full, names, symbols);
  switch (file.header().e_machine) {
    case EM_X86_64: return lister.list_by_jump();
    case EM_386:
      // With indirect branch tracking, calls go through a second table.
      lister.list_in_order(0, 16, ".plt.sec");
      return lister.list_in_order(16, 16);
    case EM_ARM: return lister.list_in_order(20, 12);
    case EM_AARCH64:
    case EM_RISCV: return lister.list_in_order(32, 16);
    default: return lister.list_in_order(plt.header.sh_entsize, std::max<uint64_t>(plt.header.sh_entsize, 1));
  }
}

}  // namespace perfmill
