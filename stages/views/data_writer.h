// Rows for programs: JSON objects and CSV lines with the same named fields.
#pragma once

#include <cmath>

#include "core/base/text.h"
#include "core/profile/sort_key.h"

namespace perfmill {

enum class DataFormat : uint8_t { json, csv };

// Appends the fields of one row. The caller adds the braces or the end of the line.
class DataRow final : public DataSink {
 public:
  enum class Part : uint8_t { values, csv_heading };

  DataRow(std::string& out, DataFormat format, Part part = Part::values)
      : out_(out), format_(format), part_(part) {}

  void text(std::string_view name, std::optional<std::string_view> value) override {
    if (!value) return number(name, "");
    if (start(name)) format_ == DataFormat::json ? append_json(out_, *value) : append_csv(out_, *value);
  }

  void number(std::string_view name, std::string_view digits) override {
    if (start(name)) out_ += digits.empty() && format_ == DataFormat::json ? "null" : digits;
  }

  void integer(std::string_view name, std::integral auto value) {
    if (start(name)) append_number(out_, value);
  }

  // For an array or object, which only JSON has.
  void json(std::string_view name, std::string_view value) { number(name, value); }

  void boolean(std::string_view name, bool value) { number(name, value ? "true" : "false"); }

  void real(std::string_view name, std::optional<double> value) {
    number(name, value && std::isfinite(*value) ? fmt::to_string(*value) : "");
  }

 private:
  // Says whether the value should follow.
  bool start(std::string_view name) {
    if (!std::exchange(is_first_, false)) out_ += ',';
    if (part_ == Part::csv_heading) out_ += name;
    if (format_ == DataFormat::json) out_.append(1, '"').append(name).append("\":");
    return part_ == Part::values;
  }

  std::string& out_;
  DataFormat format_;
  Part part_;
  bool is_first_ = true;
};

// A CSV line, or an element of a JSON array on a line of its own.
template <class Fill>
void append_data_row(std::string& out, DataFormat format, bool is_first, const Fill& fill) {
  if (format == DataFormat::json) out += is_first ? "\n{" : ",\n{";
  DataRow row(out, format);
  fill(row);
  out += format == DataFormat::json ? '}' : '\n';
}

template <class Fill>
std::string csv_heading(const Fill& fill) {
  std::string text;
  DataRow heading(text, DataFormat::csv, DataRow::Part::csv_heading);
  fill(heading);
  return text + '\n';
}

// Gives `use` a row of zeros, so that a table with no rows has a heading too.
template <class Use>
void with_blank_row(const Profile& profile, const Use& use) {
  HistWriter scratch;
  Row& blank = scratch.start(profile.plan.fields.size());
  std::ranges::fill(blank.fields(), 0);
  use(KeyInput{profile, blank, FrameId::none});
}

inline std::string json_array(std::span<const std::string> strings) {
  std::string text = "[";
  for (const std::string& each : strings) append_json(text += text.size() > 1 ? "," : "", each);
  return text + ']';
}

// The keys' fields, each once even where two keys share them.
inline void add_key_fields(DataSink& sink, std::span<const SortKey* const> keys, const KeyInput& input) {
  for (const SortKey* key : keys)
    if (key->name != "tid" || !std::ranges::contains(keys, "pid", &SortKey::name)) key->data(input, sink);
}

}  // namespace perfmill
