// Source lines and inline frames, from DWARF.
#pragma once

#include <absl/container/inlined_vector.h>

#include "core/base/lazy.h"
#include "core/base/nested_ranges.h"
#include "core/symbols/line_table.h"

namespace perfmill {

struct InlinedCall {
  std::string_view function;  // mangled, if DWARF has that name
  SourceLine call_site;
};

// Indexes a compilation unit's lines, and its functions, once and only when they are asked for.
// Safe to use from several threads.
class SourceLines {
 public:
  explicit SourceLines(DwarfFile& file);
  SourceLines(const SourceLines&) = delete;
  SourceLines& operator=(const SourceLines&) = delete;
  ~SourceLines();

  SourceLine line_at(ElfAddress address);
  // Innermost first. The function that holds them all is not among them.
  absl::InlinedVector<InlinedCall, 8> inlined_calls_at(ElfAddress address);

 private:
  struct Unit;

  DwarfFile& file_;
  NestedRanges<uint32_t> unit_ranges_;
  std::vector<std::unique_ptr<Unit>> units_;
};

}  // namespace perfmill
