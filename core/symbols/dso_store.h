// Which binaries are loaded, and for how long.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>
#include <mutex>

#include "core/symbols/dso.h"

namespace perfmill {

class SymbolLoader;

// The binaries of a run, shared by all its processes and inputs.
class DsoStore {
 public:
  DsoStore(SymbolOptions options, StringTable& strings, DsoTable& infos);
  DsoStore(const DsoStore&) = delete;
  DsoStore& operator=(const DsoStore&) = delete;
  ~DsoStore();

  const SymbolOptions& options() const;

  struct Search {
    std::string build_id;     // that was expected
    std::vector<Path> paths;  // whether or not they were there
  };
  // Where the binary's symbols were looked for.
  Search search_for(DsoId dso);

 private:
  friend class Dso;
  friend class DsoLease;

  struct Kept {
    std::shared_ptr<Dso> dso;  // null once it has been dropped
    uint64_t last_lease = 0;
  };

  uint64_t start_lease(size_t budget);
  std::shared_ptr<Dso> get(const DsoSpec& spec, uint64_t lease);
  void note_search(DsoId dso, Search search);

  std::atomic<size_t> bytes_{0};  // roughly, of all that it keeps
  StringTable& strings_;
  DsoTable& infos_;
  std::unique_ptr<SymbolLoader> loader_;
  std::mutex mutex_;
  std::map<DsoSpec, Kept> dsos_;
  std::vector<Kept*> droppable_;
  uint32_t serials_ = 0;
  uint64_t leases_ = 0;
  std::map<DsoId, Search> searches_;
};

// The binaries of one recording, which stay as long as this does. For one thread at a time.
class DsoLease {
 public:
  // Above `budget` bytes, the store first lets go of what has been unused for longest. Over a fleet's
  // recordings, JIT maps and builds would add up without end.
  DsoLease(DsoStore& store, size_t budget) : store_(store), ordinal_(store.start_lease(budget)) {}

  const SymbolOptions& options() const { return store_.options(); }
  Dso& get(const DsoSpec& spec) { return **held_.insert(store_.get(spec, ordinal_)).first; }

 private:
  DsoStore& store_;
  uint64_t ordinal_;
  absl::flat_hash_set<std::shared_ptr<Dso>> held_;
};

}  // namespace perfmill
