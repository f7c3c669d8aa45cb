#include "core/symbols/dso.h"

#include "core/base/text.h"
#include "core/symbols/loader.h"
#include "core/symbols/source_lines.h"
#include "core/unwind/call_frames.h"

namespace perfmill {

Dso::Dso(DsoStore& store, DsoSpec spec, uint32_t serial)
    : store_(store), spec_(std::move(spec)), serial_(serial), id_without_symbols_(describe("")) {}

Dso::~Dso() = default;

DsoId Dso::describe(std::string_view problem) {
  StringTable& strings = store_.strings_;
  return store_.infos_.intern({spec_.kind, strings.intern(spec_.name), strings.intern(spec_.path),
                               strings.intern(to_hex(spec_.build_id)), strings.intern(problem)});
}

LoadedDso& Dso::loaded() {
  return loaded_.get([&] {
    std::unique_ptr<LoadedDso> dso = store_.loader_->load(spec_);
    id_ = describe(dso->problem);
    store_.note_search(id_, {spec_.build_id, std::move(dso->consulted)});
    return dso;
  });
}

DsoId Dso::id() {
  loaded();
  return id_;
}

const SymbolTable& Dso::symbols() { return loaded().symbols; }

std::optional<ElfAddress> Dso::address_of(FileOffset offset) { return loaded().address_of(offset); }

DwarfFile& Dso::dwarf() {
  return dwarf_.get([&] {
    const std::shared_ptr<ElfFile>& file = loaded().files.dwarf;
    return std::make_unique<DwarfFile>(file, find_dwarf_supplement(*file, store_.options()));
  });
}

SourceLines* Dso::source_lines() {
  if (!loaded().files.dwarf) return nullptr;
  DwarfFile& file = dwarf();
  return &source_lines_.get([&] { return std::make_unique<SourceLines>(file); });
}

CallFrames* Dso::call_frames() {
  const BinaryFiles& files = loaded().files;
  if (!files.runtime) return nullptr;
  return &call_frames_.get([&] {
    const bool has_debug_frame =
        files.dwarf && (files.dwarf->section(".debug_frame") || files.dwarf->section(".zdebug_frame"));
    return std::make_unique<CallFrames>(files.runtime, has_debug_frame ? &dwarf() : nullptr);
  });
}

DsoStore::DsoStore(SymbolOptions options, StringTable& strings, DsoTable& infos)
    : strings_(strings), infos_(infos), loader_(std::make_unique<SymbolLoader>(std::move(options))) {}

DsoStore::~DsoStore() = default;

const SymbolOptions& DsoStore::options() const { return loader_->options(); }

void DsoStore::note_search(DsoId dso, Search search) {
  const std::lock_guard lock(mutex_);
  Search& known = searches_[dso];
  known.build_id = std::move(search.build_id);
  for (Path& path : search.paths)
    if (!std::ranges::contains(known.paths, path.native(), &Path::native))
      known.paths.push_back(std::move(path));
}

DsoStore::Search DsoStore::search_for(DsoId dso) {
  const std::lock_guard lock(mutex_);
  return searches_[dso];
}

Dso& DsoStore::get(const DsoSpec& spec) {
  const std::lock_guard lock(mutex_);
  if (dsos_.size() + 1 >= Dso::serial_limit) fail("it has more than {} binaries", Dso::serial_limit - 1);
  return dsos_.try_emplace(spec, *this, spec, static_cast<uint32_t>(dsos_.size() + 1)).first->second;
}

}  // namespace perfmill
