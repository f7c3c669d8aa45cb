#include "core/symbols/line_table.h"

#include <dwarf.h>

#include <algorithm>

namespace perfmill {
namespace {

enum class Sign : uint8_t { none, extended };

uint64_t read_leb128(Cursor& in, Sign sign = Sign::none) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64;) {
    const auto byte = in.read<uint8_t>();
    value |= uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if (byte < 0x80)
      return sign == Sign::extended && byte >= 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
  }
  return value;
}

// The state machine of DWARF 2 to 5, without the registers that no report shows.
class LineProgram {
 public:
  LineProgram(Cursor section, CodeSpan code, std::vector<std::string_view>& files)
      : code_(code), files_(files) {
    const auto short_length = section.read<uint32_t>();
    const bool is_dwarf64 = short_length == UINT32_MAX;
    in_ = section.take_cursor(is_dwarf64 ? section.read<uint64_t>() : short_length);
    const auto version = in_.read<uint16_t>();
    in_.skip(version >= 5 ? 2 : 0);
    Cursor header = in_.take_cursor(is_dwarf64 ? in_.read<uint64_t>() : in_.read<uint32_t>());
    instruction_size_ = header.read<uint8_t>();
    header.skip(version >= 4 ? 2 : 1);
    line_base_ = header.read<int8_t>();
    line_range_ = header.read<uint8_t>();
    first_special_ = header.read<uint8_t>();
    operand_counts_ = header;
  }

  std::vector<LineTable::Row> run() && {
    while (line_range_ != 0 && in_.remaining() > 0) step(in_.read<uint8_t>());
    return std::move(rows_);
  }

 private:
  struct State {
    uint64_t address = 0;
    uint32_t file = 1;
    uint32_t line = 1;
    bool is_dropped = false;
    std::optional<LineTable::Row> open_row;
  };

  void step(uint8_t opcode) {
    if (opcode >= first_special_) {
      advance((opcode - first_special_) / line_range_);
      state_.line += line_base_ + (opcode - first_special_) % line_range_;
      return start_row();
    }
    switch (opcode) {
      case 0: return step_extended(in_.take_cursor(read_leb128(in_)));
      case DW_LNS_copy: return start_row();
      case DW_LNS_advance_pc: return advance(read_leb128(in_));
      case DW_LNS_const_add_pc: return advance((UINT8_MAX - first_special_) / line_range_);
      case DW_LNS_fixed_advance_pc: state_.address += in_.read<uint16_t>(); break;
      case DW_LNS_advance_line: state_.line += static_cast<uint32_t>(read_leb128(in_, Sign::extended)); break;
      case DW_LNS_set_file: state_.file = static_cast<uint32_t>(read_leb128(in_)); break;
      default:
        for (auto count = operand_counts_.peek<uint8_t>(opcode - 1U); count > 0 && in_.ok(); --count)
          read_leb128(in_);
    }
  }

  void step_extended(Cursor operation) {
    const auto opcode = operation.read<uint8_t>();
    if (opcode == DW_LNE_end_sequence) {
      start_row();
      state_ = {};
    } else if (opcode == DW_LNE_set_address) {
      state_.address =
          operation.remaining() == sizeof(uint32_t) ? operation.read<uint32_t>() : operation.read<uint64_t>();
      state_.is_dropped |= !code_.contains(ElfAddress{state_.address});
    } else if (opcode == DW_LNE_define_file) {
      files_.push_back(operation.take_text(operation.remaining()));
    }
  }

  void advance(uint64_t instructions) { state_.address += instructions * instruction_size_; }

  void start_row() {
    const ElfAddress here{state_.address};
    if (state_.open_row && state_.open_row->start < here && !state_.is_dropped)
      rows_.emplace_back(*state_.open_row).end = here;
    state_.open_row = {here, here, state_.file, state_.line};
  }

  const CodeSpan code_;
  std::vector<std::string_view>& files_;
  Cursor in_;
  uint8_t instruction_size_;
  int8_t line_base_;
  uint8_t line_range_;
  uint8_t first_special_;
  Cursor operand_counts_;

  State state_;
  std::vector<LineTable::Row> rows_;
};

}  // namespace

std::vector<LineTable::Row> run_line_program(Cursor section, CodeSpan code,
                                             std::vector<std::string_view>& files) {
  return LineProgram(section, code, files).run();
}

LineTable::LineTable(const DwarfFile& file, Dwarf_Die& unit) {
  Dwarf_Attribute attribute;
  Dwarf_Word start = 0;
  Dwarf_Files* names = nullptr;
  size_t count = 0;
  if (dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &start) != 0 ||
      dwarf_getsrcfiles(&unit, &names, &count) != 0)
    return;
  for (size_t index = 0; index < count; ++index)
    files_.push_back(or_empty(dwarf_filesrc(names, index, nullptr, nullptr)));
  Cursor section(file.elf().debug_section("line").bytes(), file.elf().order());
  section.skip(start);
  rows_ = run_line_program(section, file.code(), files_);
  std::ranges::stable_sort(rows_, {}, &Row::start);
}

SourceLine LineTable::at(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(rows_, address, {}, &Row::start);
  if (after == rows_.begin()) return {};
  const Row& row = *std::prev(after);
  return address < row.end && row.file < files_.size() ? SourceLine{files_[row.file], row.line}
                                                       : SourceLine{};
}

}  // namespace perfmill
