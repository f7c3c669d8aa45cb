#include "core/unwind/frame_tables.h"

#include <dwarf.h>

#include <cstdlib>

#include "core/format/cursor.h"

namespace perfmill {
namespace {

// Under the file's setup_mutex().
FrameTables::OwnedTable open_eh_frame(const ElfFile& file) {
  return {dwarf_getcfi_elf(file.handle()), dwarf_cfi_end};
}

// In the private copy of the file, where libdw then does not find it.
void remove_name(ElfSection section) {
  section.header.sh_name = 0;
  gelf_update_shdr(section.handle, &section.header);
}

// Whether it has the usual form, and lists the functions in order, apart, and where their entries put them.
bool is_sound(const ElfSection& index, const ElfSection& rules, std::endian order) {
  constexpr std::array<char, 4> usual_form{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr size_t start_in_entry = 8;
  const Cursor entries(rules.bytes(), order);
  const auto rules_start = static_cast<int64_t>(rules.header.sh_addr - index.header.sh_addr);
  Cursor in(index.bytes(), order);
  if (in.take(usual_form.size()) != Bytes(usual_form) || in.read<int32_t>() + int64_t{4} != rules_start)
    return false;
  int64_t end = INT64_MIN;
  for (auto count = in.read<uint32_t>(); count > 0 && in.ok(); --count) {
    const int64_t start = in.read<int32_t>();
    const int64_t field = in.read<int32_t>() + int64_t{start_in_entry};
    const auto offset = static_cast<size_t>(field - rules_start);
    if (start < end || offset >= entries.remaining() || field + entries.peek<int32_t>(offset) != start)
      return false;
    end = start + std::max<int64_t>(entries.peek<uint32_t>(offset + sizeof(int32_t)), 1);
  }
  return in.ok();
}

// Without an index, libdw reads on until an entry has the address, or is broken. So this leaves it nothing to
// read later.
void read_all_entries(Dwarf_CFI* table) {
  constexpr size_t most_broken_entries = 256;
  for (size_t attempt = 0; table && attempt <= most_broken_entries; ++attempt) {
    Dwarf_Frame* frame = nullptr;
    if (dwarf_cfi_addrframe(table, UINT64_MAX - 1, &frame) == 0) std::free(frame);
  }
}

void use_index_if_sound(ElfFile& file) {
  ElfSection rules = file.section(".eh_frame");
  const ElfSection index = file.section(".eh_frame_hdr");
  if (!rules || !index) return;
  const std::lock_guard lock(file.setup_mutex());
  if (!is_sound(index, rules, file.order())) return remove_name(index);
  // libdw finds the index only if it comes first, and gold and mold put it second. Each handle would then
  // parse every function's entry. With no section called .eh_frame, libdw goes by the index's segment.
  if (elf_ndxscn(index.handle) < elf_ndxscn(rules.handle)) return;
  remove_name(rules);
  // A linker script may have left that segment out.
  if (!open_eh_frame(file)) gelf_update_shdr(rules.handle, &rules.header);
}

}  // namespace

FrameTables::FrameTables(ElfFile& runtime, const DwarfFile* debug_frame)
    : runtime_(runtime), debug_frame_(debug_frame) {
  use_index_if_sound(runtime);
  if (debug_frame) debug_frame->hide_dropped_frames();
}

FrameTables::Handles::Handles(const FrameTables& tables) : unopened_(tables.debug_frame_) {
  {
    const std::lock_guard lock(tables.runtime_.setup_mutex());
    eh_frame_ = open_eh_frame(tables.runtime_);
  }
  read_all_entries(eh_frame_.get());
}

Dwarf_CFI* FrameTables::Handles::debug_frame() {
  if (unopened_) {
    dwarf_ = std::exchange(unopened_, nullptr)->open();
    read_all_entries(dwarf_getcfi(dwarf_.get()));
  }
  return dwarf_getcfi(dwarf_.get());
}

}  // namespace perfmill
