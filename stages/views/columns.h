// A report's columns: sort keys, and the numbers beside them.
#pragma once

#include "stages/views/table.h"

namespace perfmill {

// A number that every entry has.
struct Measure {
  enum class Shown : uint8_t { percent, integer, average };

  std::string_view name;
  std::string_view heading;
  size_t width;
  Shown shown;
  uint64_t (*value)(const Entry&);
  std::string_view field;  // in JSON and CSV, for a number that only some reports sum
  FieldSet fields;

  bool is_rare() const { return !field.empty(); }
};

// The value of an average is in tenths.
inline std::string average_text(uint64_t tenths) { return fmt::format("{}.{}", tenths / 10, tenths % 10); }

const Measure* find_measure(std::string_view name);
// Of all sort keys and measures.
std::vector<std::string_view> column_names();

// One of the two is set.
struct Column {
  const SortKey* key = nullptr;
  const Measure* measure = nullptr;

  bool operator==(const Column&) const = default;
};

// Null unless a filter allows only one.
const std::string* only_value_of(const SortKey& key, const Filters& filters);

// Without those of which a filter allows only one value, unless that leaves none.
std::vector<const SortKey*> telling_keys(const std::vector<const SortKey*>& keys, const Filters& filters);

// Each column once. Refuses an empty list, and an unknown name with the valid ones.
std::vector<Column> parse_columns(std::string list);

struct TextStyle {
  std::string separator;       // perf's -t; empty for aligned columns
  std::vector<size_t> widths;  // perf's -w
};

// Lays out lines as perf's --stdio does.
class ColumnLayout {
 public:
  // The text of a cell that is no key. It is aligned to the right.
  using NumberText = std::function<void(const Table::Line&, std::string&)>;

  explicit ColumnLayout(TextStyle style) : style_(std::move(style)) {}

  void add_number(std::string heading, size_t width, NumberText text);
  void add_measure(const Measure& measure, std::string heading, const Table& table,
                   std::span<const Totals> totals);
  void add_key(const SortKey& key);
  // A column that is not shown still has its place among the widths.
  void leave_out() { ++next_width_; }
  // Makes each key as wide as its longest text in `table`. Only lines of that table may then be appended.
  void fit(const Table& table);

  std::string_view gap() const {
    return style_.separator.empty() ? "  " : std::string_view(style_.separator);
  }
  size_t width(size_t gap_width) const;
  // Neither starts with perf's "# ".
  std::string names() const;
  std::string dots() const;
  // The names, and with -t off the dots.
  std::vector<std::string> headings() const;
  void append_line(std::string& out, const Table& table, const Table::Line& line) const;

 private:
  struct Cell {
    std::string heading;
    size_t width;
    const SortKey* key;
    NumberText number;
    bool is_cut = false;
    bool is_known_plain = false;

    bool is_fitted() const { return key && !is_cut && !key->is_fixed_width; }
  };

  void add(Cell cell);
  void append_key(std::string& out, const Cell& cell, const KeyInput& input) const;

  TextStyle style_;
  size_t next_width_ = 0;
  std::vector<Cell> cells_;
};

}  // namespace perfmill
