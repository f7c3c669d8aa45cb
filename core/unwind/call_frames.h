#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/spin_mutex.h>

#include "core/base/prefetch.h"
#include "core/unwind/frame_tables.h"
#include "core/unwind/unwind_rule.h"

namespace perfmill {

// One binary's call-frame rules. libdw is asked once per address, for all processes and threads.
class CallFrames {
 public:
  // `debug_frame` may be null.
  CallFrames(std::shared_ptr<ElfFile> runtime, const DwarfFile* debug_frame);

  // Null if neither .eh_frame nor .debug_frame has one.
  const UnwindRule* rule_at(ElfAddress address);

 private:
  struct RuleHash {
    size_t operator()(const UnwindRule& rule) const;
  };
  struct alignas(cache_line) Stripe {
    tbb::spin_mutex mutex;
    absl::flat_hash_map<ElfAddress, const UnwindRule*> rules;
  };
  struct Reader {
    FrameTables::Handles tables;
    absl::node_hash_set<UnwindRule, RuleHash> distinct;  // few, so they stay in the cache
  };

  const UnwindRule* read_rule(ElfAddress address);

  std::shared_ptr<ElfFile> runtime_;
  FrameTables tables_;
  tbb::enumerable_thread_specific<Reader> readers_;
  std::array<Stripe, 16> stripes_;
};

}  // namespace perfmill
