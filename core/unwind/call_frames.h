#pragma once

#include <absl/container/node_hash_map.h>
#include <oneapi/tbb/spin_mutex.h>

#include "core/symbols/dwarf_file.h"
#include "core/unwind/unwind_rule.h"

namespace perfmill {

// One binary's call-frame rules. libdw is asked once per address, for all processes and threads.
class CallFrames {
 public:
  // `debug_frame` may be null.
  CallFrames(std::shared_ptr<ElfFile> runtime, DwarfFile* debug_frame)
      : runtime_(std::move(runtime)), debug_frame_(debug_frame) {}

  // Null if neither .eh_frame nor .debug_frame has one.
  const UnwindRule* rule_at(ElfAddress address);

 private:
  struct EhFrame {
    std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> table;
  };
  struct alignas(64) Stripe {
    tbb::spin_mutex mutex;
    absl::node_hash_map<ElfAddress, std::optional<UnwindRule>> rules;
  };

  std::optional<UnwindRule> read_rule(ElfAddress address);

  std::shared_ptr<ElfFile> runtime_;
  DwarfFile* debug_frame_;
  Pool<EhFrame> eh_frames_;
  std::array<Stripe, 16> stripes_;
};

}  // namespace perfmill
