// Parsing small pieces of text, and making text from a recording safe to show.
#pragma once

#include <fmt/compile.h>
#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"

namespace perfmill {

// Nothing unless all of `text` is one number that fits.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const char* begin = text.data();
  const auto [end, error] = std::from_chars(begin, begin + text.size(), number, base...);
  if (error != std::errc{} || end != begin + text.size()) return std::nullopt;
  return number;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator);
// Removes the text up to the first `separator`, and the separator, from `text` and returns it.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}
std::string_view trim(std::string_view text);
// The value of "name:\tvalue" in a file such as /proc/PID/status.
std::optional<std::string_view> status_field(std::string_view status, std::string_view name);

// Some editors start a file with one.
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}
std::string_view base_name(std::string_view path);
std::string to_hex(Bytes bytes);

inline constexpr uint32_t max_cpus = 1 << 16;
// "0-2,5" gives 0, 1, 2 and 5.
std::optional<std::vector<int32_t>> parse_cpu_list(std::string_view list);

template <class... Args>
void append_format(std::string& out, fmt::format_string<Args...> format, Args&&... args) {
  fmt::memory_buffer buffer;
  fmt::vformat_to(std::back_inserter(buffer), format, fmt::make_format_args(args...));
  out.append(buffer.data(), buffer.size());
}

inline void append_number(std::string& out, std::integral auto number) {
  const fmt::format_int digits(number);
  out.append(digits.data(), digits.size());
}

// 0 if `whole` is.
inline double percent_of(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

// With six decimals, or with nine.
std::string seconds_text(uint64_t nanoseconds, bool is_exact);

// "12.34%", without padding.
void append_percent(std::string& out, uint64_t part, uint64_t whole);

// The largest length up to `limit` that splits no UTF-8 character.
inline size_t character_boundary(std::string_view text, size_t limit) {
  if (limit >= text.size()) return text.size();
  while (limit > 0 && (text[limit] & 0xc0) == 0x80) --limit;
  return limit;
}

// Whether it is all printable ASCII.
bool is_plain_text(std::string_view text);
// Control characters and invalid UTF-8 become backslash escapes.
void append_printable(std::string& out, std::string_view text);
std::string printable(std::string_view text);
// A JSON string, with its quotes, that is also safe inside an HTML script element.
void append_json(std::string& out, std::string_view text);
// One CSV cell that no spreadsheet takes for a formula.
void append_csv(std::string& out, std::string_view text);
// Text for an XML or HTML element or attribute.
std::string escape_markup(std::string_view text);
// A <pre> element.
std::string lines_html(const auto& lines) {
  std::string html = "<pre>";
  for (const std::string_view line : lines) html += escape_markup(line) + '\n';
  return html + "</pre>";
}

}  // namespace perfmill
