// What the stages share while they read one recording.
#pragma once

#include "core/base/timings.h"
#include "core/profile/plan.h"
#include "core/symbols/dso_store.h"
#include "stages/chunk.h"
#include "stages/recording.h"

namespace perfmill {

// None of these changes a result.
struct Tuning {
  size_t shards = 1;
  size_t chunk_size = size_t{2} << 20;  // at most
  size_t chunks_in_flight = 6;          // before track, and again after it
  size_t batches_in_flight = 6;
  size_t waiting_budget = size_t{64} << 20;  // bytes of chunks that wait in memory for a later round
  size_t symbol_budget = size_t{512} << 20;  // bytes of symbols that are kept for later inputs

  // The threads that these limits can keep busy: one for each chunk in decode, and for each batch.
  size_t useful_threads() const { return chunks_in_flight + batches_in_flight; }
};

struct StageContext {
  const Metadata& metadata;
  const EventIndex events;
  const Plan& plan;
  const Tuning tuning;
  Dictionary& dictionary;
  DsoLease& dsos;
  Interner<MappedFileKey, MappedFileId> mapped_files;
  MappedPages pages{tuning.chunks_in_flight + 4};
  SpillFile spill;
  std::atomic<size_t> waiting_bytes{0};

  bool shards_samples() const { return plan.samples && !metadata.has(Feature::stat); }
};

// For a record that is no longer what decode saw.
[[noreturn]] inline void refuse_changed_input() { fail("it changed while it was being read"); }

}  // namespace perfmill
