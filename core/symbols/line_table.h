// One compilation unit's source lines, by address.
#pragma once

#include "core/format/cursor.h"
#include "core/symbols/dwarf_file.h"

namespace perfmill {

struct SourceLine {
  std::string_view file;  // empty if unknown
  uint32_t line = 0;
};

// libdw gives only the names of the files. It sorts the rows of all sequences into one list, and so mixes
// those of dropped code, and the empty ones that end a function, with the rows of other code.
class LineTable {
 public:
  struct Row {
    ElfAddress start;
    ElfAddress end;
    uint32_t file;
    uint32_t line;
  };

  LineTable() = default;
  LineTable(const DwarfFile& file, Dwarf_Die& unit);

  SourceLine at(ElfAddress address) const;

 private:
  std::vector<std::string_view> files_;
  std::vector<Row> rows_;  // by start
};

// The rows of the program at the start of `section`, as far as it is whole. Adds to `files` those that it
// defines.
std::vector<LineTable::Row> run_line_program(Cursor section, CodeSpan code,
                                             std::vector<std::string_view>& files);

}  // namespace perfmill
