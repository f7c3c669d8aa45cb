#include "core/symbols/dso.h"

#include "core/base/text.h"
#include "core/symbols/dso_store.h"
#include "core/symbols/loader.h"
#include "core/symbols/source_lines.h"
#include "core/unwind/call_frames.h"

namespace perfmill {

Dso::Dso(DsoStore& store, DsoSpec spec, uint32_t serial, std::shared_ptr<Dso> unmoved)
    : store_(store),
      spec_(std::move(spec)),
      serial_(serial),
      unmoved_(std::move(unmoved)),
      id_without_symbols_(describe("")) {
  account_for(sizeof(Dso) + sizeof(DsoSpec));
}

Dso::~Dso() { store_.bytes_ -= bytes_; }

void Dso::account_for(size_t bytes) {
  bytes_ += bytes;
  store_.bytes_ += bytes;
}

DsoId Dso::describe(std::string_view problem) {
  StringTable& strings = store_.strings_;
  return store_.infos_.intern({spec_.kind, strings.intern(spec_.name), strings.intern(spec_.path),
                               strings.intern(to_hex(spec_.build_id)), strings.intern(problem)});
}

LoadedDso& Dso::loaded() {
  if (unmoved_) return unmoved_->loaded();
  return loaded_.get([&] {
    std::unique_ptr<LoadedDso> dso = store_.loader_->load(spec_);
    id_ = describe(dso->problem);
    store_.note_search(id_, {spec_.build_id, std::move(dso->consulted)});
    account_for(dso->rough_size());
    return dso;
  });
}

DsoId Dso::id() {
  loaded();
  return source().id_;
}

const SymbolTable& Dso::symbols() { return loaded().symbols; }

FileOffset Dso::listed_offset(FileOffset offset) {
  if (!unmoved_) return offset;
  return FileOffset{raw(offset) - relocation(spec_, loaded().listed_reference)};
}

std::optional<ElfAddress> Dso::address_of(FileOffset offset) {
  // A kernel's offsets are addresses.
  if (spec_.kind == DsoKind::kernel) return ElfAddress{raw(listed_offset(offset))};
  const std::shared_ptr<ElfFile>& file = loaded().files.runtime;
  return file ? file->address_of(offset) : std::nullopt;
}

DwarfFile& Dso::dwarf_in(const std::shared_ptr<ElfFile>& file) {
  return (file == loaded().files.dwarf ? dwarf_ : frames_apart_).get([&] {
    account_for(2 * file->bytes().size());
    return std::make_unique<DwarfFile>(file, find_dwarf_supplement(*file, store_.options()));
  });
}

SourceLines* Dso::source_lines() {
  if (!loaded().files.dwarf) return nullptr;
  DwarfFile& file = source().dwarf_in(loaded().files.dwarf);
  return &source().source_lines_.get([&] { return std::make_unique<SourceLines>(file); });
}

bool Dso::has_only_exports() { return loaded().has_only_exports; }

bool Dso::has_only_debug_file() { return loaded().files.has_only_debug_file; }

CallFrames* Dso::call_frames() {
  const BinaryFiles& files = loaded().files;
  if (!files.runtime) return nullptr;
  return &call_frames_.get([&] {
    account_for(files.runtime->section(".eh_frame").header.sh_size);
    return std::make_unique<CallFrames>(files.runtime,
                                        files.debug_frame ? &dwarf_in(files.debug_frame) : nullptr);
  });
}

}  // namespace perfmill
