#include "core/symbols/dso.h"

#include "core/base/text.h"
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

DwarfFile& Dso::dwarf() {
  return dwarf_.get([&] {
    const std::shared_ptr<ElfFile>& file = loaded().files.dwarf;
    account_for(2 * file->bytes().size());
    return std::make_unique<DwarfFile>(file, find_dwarf_supplement(*file, store_.options()));
  });
}

SourceLines* Dso::source_lines() {
  if (!loaded().files.dwarf) return nullptr;
  DwarfFile& file = source().dwarf();
  return &source().source_lines_.get([&] { return std::make_unique<SourceLines>(file); });
}

CallFrames* Dso::call_frames() {
  const BinaryFiles& files = loaded().files;
  if (!files.runtime) return nullptr;
  return &call_frames_.get([&] {
    account_for(files.runtime->section(".eh_frame").header.sh_size);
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

std::shared_ptr<Dso> DsoStore::get(const DsoSpec& spec, uint64_t lease) {
  std::shared_ptr<Dso> unmoved;
  if (spec.kind == DsoKind::kernel && spec.reference_address != Address{}) {
    DsoSpec as_listed = spec;
    as_listed.reference_address = {};
    unmoved = get(as_listed, lease);
  }
  const std::lock_guard lock(mutex_);
  if (serials_ + 1 >= Dso::serial_limit) fail("it has more than {} binaries", Dso::serial_limit - 1);
  const auto [entry, is_new] = dsos_.try_emplace(spec);
  Kept& kept = entry->second;
  if (!kept.dso) kept.dso = std::make_shared<Dso>(*this, spec, ++serials_, std::move(unmoved));
  // One that is wanted again after it has gone stays for good, or binaries that take turns would never be
  // there.
  if (is_new) droppable_.push_back(&kept);
  kept.last_lease = std::max(kept.last_lease, lease);
  return kept.dso;
}

uint64_t DsoStore::start_lease(size_t budget) {
  const std::lock_guard lock(mutex_);
  if (bytes_ > budget) {
    std::ranges::sort(droppable_, {}, &Kept::last_lease);
    // Well under the budget, so that this is seldom needed. The next recording most likely needs the last
    // one's.
    for (Kept* kept : droppable_)
      if (bytes_ > budget / 2 && kept->last_lease < leases_ && kept->dso.use_count() == 1) kept->dso.reset();
    std::erase_if(droppable_, [](const Kept* kept) { return !kept->dso; });
  }
  return ++leases_;
}

}  // namespace perfmill
