#include "core/symbols/source_lines.h"

#include <dwarf.h>

#include <tuple>

namespace perfmill {
namespace {

constexpr uint32_t no_call = UINT32_MAX;
constexpr uint32_t in_dropped_code = no_call - 1;
constexpr int max_die_depth = 1000;

using CodeRange = NestedRanges<uint32_t>::Range;

void add_ranges(Dwarf_Die& die, CodeSpan code, uint32_t value, Buffer<CodeRange>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;)
    if (code.contains(ElfAddress{start}) && start < end) ranges.push_back({start, end, value});
}

// Of equal ranges, the one that was added last wins.
NestedRanges<uint32_t> index_ranges(Buffer<CodeRange>& ranges) {
  std::ranges::stable_sort(ranges, {},
                           [](const CodeRange& range) { return std::pair(range.start, ~range.end); });
  return NestedRanges<uint32_t>(std::move(ranges));
}

uint64_t number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

// Moves to the entry that `die` is an instance or a definition of.
bool go_to_origin(Dwarf_Die& die) {
  Dwarf_Attribute link;
  if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) && !dwarf_attr(&die, DW_AT_specification, &link))
    return false;
  // libdw 0.188 follows DWARF 5's forms into the wrong file. GNU's has the same bytes.
  if (link.form == DW_FORM_ref_sup4 || link.form == DW_FORM_ref_sup8) link.form = DW_FORM_GNU_ref_alt;
  return dwarf_formref_die(&link, &die) != nullptr;
}

const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr(&die, name, &attribute));
}

std::string_view function_name(Dwarf_Die die) {
  constexpr int most_origins = 16;
  const char* plain = nullptr;
  for (int step = 0; step == 0 || (step <= most_origins && go_to_origin(die)); ++step) {
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name})
      if (const char* mangled = text_attribute(die, name)) return mangled;
    if (!plain) plain = text_attribute(die, DW_AT_name);
  }
  return plain ? plain : "??";
}

// libdw opens it by itself, and would wait for ever at a FIFO.
bool has_split_file(Dwarf_Die& unit) {
  const auto text = [&](unsigned name) { return or_empty(text_attribute(unit, name)); };
  const std::string_view name =
      text(DW_AT_dwo_name).empty() ? text(DW_AT_GNU_dwo_name) : text(DW_AT_dwo_name);
  std::error_code ignored;
  return !name.empty() && is_regular_file(Path(text(DW_AT_comp_dir)) / name, ignored);
}

}  // namespace

class CallTable {
 public:
  CallTable() = default;
  CallTable(const DwarfFile& file, Dwarf_Die& unit) : code_(file.code()) {
    Buffer<CodeRange> own;
    add_ranges(unit, code_, 0, own);
    // Strict DWARF 2 cannot say where a unit with several sections is.
    if (own.empty() && code_.begin < code_.end) own.push_back({raw(code_.begin), raw(code_.end), 0});
    unit_ranges_ = index_ranges(own);
    // With split DWARF, the functions are in a .dwo file.
    Dwarf_Die split{};
    if (has_split_file(unit))
      dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    Dwarf_Die& root = split.addr ? split : unit;
    Buffer<CodeRange> ranges;
    walk(root, root, no_call, 0, ranges);
    ranges_ = index_ranges(ranges);
  }

  absl::InlinedVector<InlinedCall, 8> at(ElfAddress address) const {
    absl::InlinedVector<InlinedCall, 8> found;
    const CodeRange* range = ranges_.find(raw(address));
    for (uint32_t call = range ? range->value : no_call; call != no_call; call = calls_[call].outer)
      found.push_back(calls_[call].call);
    return found;
  }

 private:
  struct Call {
    InlinedCall call;
    uint32_t outer;
  };

  // Such a function, and the calls inside it, start at their offsets in a section, where other code may lie.
  bool was_dropped(Dwarf_Die& function) const {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    return dwarf_ranges(&function, 0, &base, &start, &end) > 0 && start < end &&
           !(unit_ranges_.find(start) && unit_ranges_.find(end - 1));
  }

  void walk(Dwarf_Die& unit, Dwarf_Die& parent, uint32_t outer, int depth, Buffer<CodeRange>& ranges) {
    Dwarf_Die die;
    if (depth > max_die_depth || dwarf_child(&parent, &die) != 0) return;
    do {
      switch (dwarf_tag(&die)) {
        case DW_TAG_inlined_subroutine:
          if (outer != in_dropped_code)
            walk(unit, die, add_call(unit, die, outer, ranges), depth + 1, ranges);
          break;
        case DW_TAG_subprogram:
          if (dwarf_hasattr(&die, DW_AT_declaration) == 0)
            walk(unit, die, was_dropped(die) ? in_dropped_code : no_call, depth + 1, ranges);
          break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type: walk(unit, die, outer, depth + 1, ranges); break;
        default: break;
      }
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  uint32_t add_call(Dwarf_Die& unit, Dwarf_Die& die, uint32_t outer, Buffer<CodeRange>& ranges) {
    if (!files_) dwarf_getsrcfiles(&unit, &files_, nullptr);
    const auto index = static_cast<uint32_t>(calls_.size());
    const SourceLine call_site{
        or_empty(dwarf_filesrc(files_, number_attribute(die, DW_AT_call_file), nullptr, nullptr)),
        static_cast<uint32_t>(number_attribute(die, DW_AT_call_line))};
    calls_.push_back({{function_name(die), call_site}, outer});
    add_ranges(die, code_, index, ranges);
    return index;
  }

  CodeSpan code_;
  NestedRanges<uint32_t> unit_ranges_;
  Dwarf_Files* files_ = nullptr;
  std::vector<Call> calls_;
  NestedRanges<uint32_t> ranges_;
};

struct SourceLines::Unit {
  template <class Table>
  const Table& indexed(Lazy<Table>& table, DwarfFile& file) {
    return table.get([&] {
      const auto handle = file.borrow();
      Dwarf_Die storage;
      Dwarf_Die* die = dwarf_offdie(handle->dwarf.get(), offset, &storage);
      return die ? std::make_unique<Table>(file, *die) : std::make_unique<Table>();
    });
  }

  Dwarf_Off offset = 0;
  Lazy<LineTable> lines;
  Lazy<CallTable> calls;
};

// From the units themselves: clang and rustc write no .debug_aranges, or only part of one.
SourceLines::SourceLines(DwarfFile& file) : file_(file) {
  const auto handle = file.borrow();
  Buffer<CodeRange> ranges;
  Dwarf_Die die;
  std::optional<Dwarf_Off> last_unit;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(handle->dwarf.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    const size_t before = ranges.size();
    if (!die.addr) continue;
    last_unit = dwarf_dieoffset(&die);
    add_ranges(die, file.code(), static_cast<uint32_t>(units_.size()), ranges);
    if (ranges.size() > before) units_.emplace_back(std::make_unique<Unit>())->offset = *last_unit;
  }
  // The one unit in a file from perf inject --jit has lines, but does not say where its code is.
  if (ranges.empty() && last_unit) {
    units_.emplace_back(std::make_unique<Unit>())->offset = *last_unit;
    ranges.push_back({0, UINT64_MAX, 0});
  }
  // Several units may claim a function that the linker merged. It kept the first one's code.
  std::ranges::reverse(ranges);
  unit_ranges_ = index_ranges(ranges);
}

SourceLines::~SourceLines() = default;

SourceLine SourceLines::line_at(ElfAddress address) {
  const CodeRange* range = unit_ranges_.find(raw(address));
  if (!range) return {};
  Unit& unit = *units_[range->value];
  return unit.indexed(unit.lines, file_).at(address);
}

absl::InlinedVector<InlinedCall, 8> SourceLines::inlined_calls_at(ElfAddress address) {
  const CodeRange* range = unit_ranges_.find(raw(address));
  if (!range) return {};
  Unit& unit = *units_[range->value];
  return unit.indexed(unit.calls, file_).at(address);
}

}  // namespace perfmill
