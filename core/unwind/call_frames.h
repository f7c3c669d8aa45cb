#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/spin_mutex.h>

#include "core/base/prefetch.h"
#include "core/symbols/dwarf_file.h"
#include "core/unwind/unwind_rule.h"

namespace perfmill {

using CfiTable = std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)>;

// One binary's call-frame rules. libdw is asked once per address, for all processes and threads.
class CallFrames {
 public:
  // `debug_frame` may be null.
  CallFrames(std::shared_ptr<ElfFile> runtime, DwarfFile* debug_frame);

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
  // A libdw handle serves one thread at a time.
  struct Reader {
    CfiTable eh_frame;
    absl::node_hash_set<UnwindRule, RuleHash> distinct;  // few, so they stay in the cache
  };

  const UnwindRule* read_rule(ElfAddress address);

  std::shared_ptr<ElfFile> runtime_;
  DwarfFile* debug_frame_;
  tbb::enumerable_thread_specific<Reader> readers_;
  std::array<Stripe, 16> stripes_;
};

}  // namespace perfmill
