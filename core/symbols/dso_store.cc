#include "core/symbols/dso_store.h"

#include "core/base/error.h"
#include "core/symbols/loader.h"

namespace perfmill {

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
