#include "core/symbols/dwarf_file.h"

#include <dwarf.h>
#include <zstd.h>

#include "core/base/parallel.h"
#include "core/format/archive.h"
#include "core/format/cursor.h"

namespace perfmill {
namespace {

bool is_unused(std::string_view section) {
  return section == ".debug_loc" || section == ".debug_loclists" || section == ".debug_macro" ||
         section == ".debug_macinfo" || section == ".debug_pubnames" || section == ".debug_aranges";
}

// libelf knows zstd only from 0.189 on. The section then points into `bytes`.
void unpack(ElfSection section, size_t header_size, Buffer<char>& bytes) {
  constexpr uint32_t zstd_compression = 2;
  GElf_Chdr packing{};
  if (!gelf_getchdr(section.handle, &packing) || packing.ch_type != zstd_compression) {
    elf_compress(section.handle, 0, 0);
    return;
  }
  const Bytes packed = section.bytes().substr(header_size);
  if (packing.ch_size > expansion_allowance + max_expansion * packed.size()) return;
  bytes.resize(packing.ch_size);
  if (ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()) != bytes.size()) return;
  for (Elf_Data* data : {section.data(), elf_rawdata(section.handle, nullptr)})
    std::tie(data->d_buf, data->d_size, data->d_type) = std::tuple(bytes.data(), bytes.size(), ELF_T_BYTE);
  section.header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  section.header.sh_size = bytes.size();
  gelf_update_shdr(section.handle, &section.header);
}

CodeSpan code_in(const ElfFile& file) {
  CodeSpan code{ElfAddress{UINT64_MAX}, {}};
  for (const auto& [handle, header, name] : file.sections())
    if ((~header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == 0)
      code = {std::min(code.begin, ElfAddress{header.sh_addr}),
              std::max(code.end, ElfAddress{header.sh_addr + header.sh_size})};
  // Even where code starts at 0, what starts there is more often dropped.
  code.begin = std::max(code.begin, ElfAddress{1});
  return code;
}

}  // namespace

// libdw would inflate every compressed section, one after another.
DwarfFile::DwarfFile(std::shared_ptr<ElfFile> file, std::shared_ptr<ElfFile> supplement)
    : file_(std::move(file)),
      code_(code_in(*file_)),
      supplement_(supplement ? std::make_unique<DwarfFile>(std::move(supplement)) : nullptr) {
  std::vector<ElfSection> packed;
  for (ElfSection section : file_->sections()) {
    const bool is_packed =
        (section.header.sh_flags & SHF_COMPRESSED) != 0 && section.name.starts_with(".debug_");
    // libdw would follow the link by itself, to any kind of file and whatever --symfs says.
    if ((is_packed && is_unused(section.name)) || section.name == ".gnu_debugaltlink" ||
        section.name == ".debug_sup") {
      section.header.sh_type = SHT_NOBITS;
      gelf_update_shdr(section.handle, &section.header);
    } else if (is_packed && section.data()) {
      packed.push_back(section);
    }
  }
  unpacked_.resize(packed.size());
  const size_t header_size = gelf_fsize(file_->handle(), ELF_T_CHDR, 1, EV_CURRENT);
  for_each_index(packed.size(), 1,
                 [&](size_t index) { unpack(packed[index], header_size, unpacked_[index]); });
}

// libdw ignores the entry of a function that an earlier entry overlaps, and one that is empty.
void DwarfFile::hide_dropped_frames() const {
  // Opening it also unpacks a .zdebug_frame.
  if (!open()) return;
  const Bytes all = file_->debug_section("frame").bytes();
  Elf_Data data{.d_buf = const_cast<char*>(all.data()), .d_size = all.size()};
  const size_t address_size = gelf_fsize(file_->handle(), ELF_T_ADDR, 1, EV_CURRENT);
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off next = 0; dwarf_next_cfi(file_->header().e_ident, &data, false, next, &next, &entry) == 0;) {
    if (dwarf_cfi_cie_p(&entry)) continue;
    const std::span body(const_cast<uint8_t*>(entry.fde.start), entry.fde.end);
    const Cursor in(Bytes(reinterpret_cast<const char*>(body.data()), body.size()), file_->order());
    const ElfAddress start{address_size == sizeof(uint32_t) ? in.peek<uint32_t>(0) : in.peek<uint64_t>(0)};
    if (body.size() >= 2 * address_size && !code_.contains(start))
      std::ranges::fill(body.subspan(address_size, address_size), 0);
  }
}

DwarfFile::DwarfPtr DwarfFile::open() const {
  const std::lock_guard lock(file_->setup_mutex());
  return {dwarf_begin_elf(file_->handle(), DWARF_C_READ, nullptr), dwarf_end};
}

Pool<DwarfFile::Handle>::Loan DwarfFile::borrow() {
  return handles_.borrow([&] {
    auto handle =
        std::make_unique<Handle>(supplement_ ? supplement_->open() : DwarfPtr(nullptr, dwarf_end), open());
    if (handle->dwarf && handle->supplement) dwarf_setalt(handle->dwarf.get(), handle->supplement.get());
    return handle;
  });
}

}  // namespace perfmill
