// A binary that was mapped, and what is loaded of it on first use.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>
#include <mutex>

#include "core/base/lazy.h"
#include "core/symbols/dso_spec.h"
#include "core/symbols/symbol_table.h"

namespace perfmill {

class CallFrames;
class DsoStore;
class DwarfFile;
class SourceLines;
class SymbolLoader;
struct LoadedDso;

// Safe to use from several threads.
class Dso {
 public:
  // A kernel lies elsewhere after each boot. All its boots share what is loaded for the `unmoved` one.
  Dso(DsoStore& store, DsoSpec spec, uint32_t serial, std::shared_ptr<Dso> unmoved);
  Dso(const Dso&) = delete;
  Dso& operator=(const Dso&) = delete;
  ~Dso();

  const DsoSpec& spec() const { return spec_; }
  static constexpr uint32_t serial_limit = 1U << 26;
  // Unique in a run, never zero and under the limit, for caches to key on.
  uint32_t serial() const { return serial_; }

  // For a profile that names no symbols: it loads nothing.
  DsoId id_without_symbols() const { return id_without_symbols_; }
  DsoId id();

  const SymbolTable& symbols();
  // Where its symbols() have that offset.
  FileOffset listed_offset(FileOffset offset);
  // Returns at once if another thread is at it, so that threads that need the same binaries share them out.
  void load_unless_claimed() {
    if (source().loaded_.claim()) loaded();
  }

  std::optional<ElfAddress> address_of(FileOffset offset);
  // Null if the binary has no DWARF.
  SourceLines* source_lines();
  // Null if the binary was not found.
  CallFrames* call_frames();

 private:
  friend class DsoStore;

  Dso& source() { return unmoved_ ? *unmoved_ : *this; }
  LoadedDso& loaded();
  DwarfFile& dwarf();
  DsoId describe(std::string_view problem);
  void account_for(size_t bytes);

  DsoStore& store_;
  DsoSpec spec_;
  uint32_t serial_;
  std::shared_ptr<Dso> unmoved_;
  DsoId id_without_symbols_;
  DsoId id_{};
  std::atomic<size_t> bytes_{0};
  Lazy<LoadedDso> loaded_;
  Lazy<DwarfFile> dwarf_;
  Lazy<SourceLines> source_lines_;
  Lazy<CallFrames> call_frames_;
};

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
