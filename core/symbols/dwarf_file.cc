#include "core/symbols/dwarf_file.h"

#include "core/base/parallel.h"

namespace perfmill {
namespace {

bool is_unused(std::string_view section) {
  return section == ".debug_loc" || section == ".debug_loclists" || section == ".debug_macro" ||
         section == ".debug_macinfo" || section == ".debug_pubnames" || section == ".debug_aranges";
}

}  // namespace

// libdw would inflate every compressed section, one after another.
DwarfFile::DwarfFile(std::shared_ptr<ElfFile> file) : file_(std::move(file)) {
  std::vector<ElfSection> packed;
  for (ElfSection section : file_->sections()) {
    if ((section.header.sh_flags & SHF_COMPRESSED) == 0 || !section.name.starts_with(".debug_")) continue;
    if (is_unused(section.name)) {
      section.header.sh_type = SHT_NOBITS;
      gelf_update_shdr(section.handle, &section.header);
    } else if (section.data()) {
      packed.push_back(section);
    }
  }
  for_each_index(packed.size(), 1, [&](size_t index) { elf_compress(packed[index].handle, 0, 0); });
}

Pool<DwarfFile::Handle>::Loan DwarfFile::borrow() {
  return handles_.borrow([&] {
    const std::lock_guard lock(file_->setup_mutex());
    return std::make_unique<Handle>(
        Handle{{dwarf_begin_elf(file_->handle(), DWARF_C_READ, nullptr), dwarf_end}});
  });
}

}  // namespace perfmill
