// Walks a sample's copy of the user stack.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "core/format/sample.h"
#include "core/unwind/unwind_rule.h"

namespace perfmill {

struct Architecture {
  std::span<const uint8_t> dwarf_numbers;  // of perf's registers, in perf's order
  uint8_t program_counter;                 // in perf's order
  uint8_t stack_pointer;                   // this and the next by DWARF number
  uint8_t frame_pointer;
  uint64_t address_mask;  // arm64 may sign return addresses in their top bits

  // By the name in a recording's header. Null for one that we cannot unwind.
  static const Architecture* named(std::string_view name);
};

// What is known about the code at an address.
struct CodeInfo {
  const UnwindRule* rule = nullptr;
  enum class Place : uint8_t {
    unmapped,
    data,
    missing_binary,
    only_debug_file,
    found
  } place = Place::unmapped;
};

enum class UnwindEnd : uint8_t {
  complete,
  no_registers,
  dump_too_small,
  missing_binary,
  no_rule,
  unsupported
};
inline constexpr size_t unwind_end_count = 6;

// Appends the sampled address and then each caller's, up to `limit`. A caller's address points
// into its call instruction, not after it, unless a signal interrupted it.
UnwindEnd unwind(const Architecture& architecture, const Attr& attr, const Sample& sample, size_t limit,
                 absl::FunctionRef<CodeInfo(Address)> code_at, std::vector<Address>& addresses);

}  // namespace perfmill
