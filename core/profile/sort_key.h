// Sort keys. Each is defined in one place: its name, what it needs, its value, order and text.
#pragma once

#include <functional>

#include "core/profile/profile.h"

namespace perfmill {

struct KeyStyle {
  bool full_source_path = false;
  bool nanoseconds = false;
};

struct KeyInput {
  const Profile& profile;
  const Row& row;
  FrameId frame;  // the sample's own, or with --children any frame of its stack
  StringId parent = StringId::none;
  uint64_t samples = 0;  // of the whole report row; only for text
  KeyStyle style;

  uint64_t field(Field name) const { return profile.field(row, name); }
};

// Rows are equal when all three parts are. They sort by `text`, with none last, then by `scope`
// likewise, then by `number`.
struct KeyValue {
  StringId text = StringId::none;
  StringId scope = StringId::none;
  uint64_t number = 0;

  bool operator==(const KeyValue&) const = default;
};

// Takes the named values of a row, for JSON and CSV.
class DataSink {
 public:
  virtual ~DataSink() = default;
  virtual void text(std::string_view name, std::optional<std::string_view> value) = 0;
  // Already in decimal; empty for no value.
  virtual void number(std::string_view name, std::string_view digits) = 0;
};

struct SortKey {
  enum class Align : uint8_t { left, right, unpadded_when_last };

  std::string name;
  std::string heading;
  size_t min_width = 0;
  Align align = Align::left;
  bool is_fixed_width = false;

  SampleUnit unit = SampleUnit::sample;  // the mode that it needs, if any
  FieldSet fields;
  FrameDetail detail;        // of the frame that it looks at
  bool of_frame = false;     // looks at KeyInput::frame, and not at the row
  bool needs_stack = false;  // looks at KeyInput::parent

  std::function<KeyValue(const KeyInput&)> value;
  std::function<void(const KeyInput&, std::string&)> text;
  std::function<void(const KeyInput&, DataSink&)> data;

  void add_needs(Plan& plan) const;
};

const std::vector<SortKey>& all_sort_keys();
// Null if there is none. As in perf, "sym" is short for "symbol".
const SortKey* find_sort_key(std::string_view name);

// "file.c:12", or what perf shows when the line is unknown.
std::string source_line_text(const Dictionary& dictionary, const Frame& frame, bool full_path);

}  // namespace perfmill
