#include "core/base/text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace perfmill {
namespace {

// Debian's Abseil has a string_view of its own.
absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }

// Looks at every byte, so that the compiler can use vector instructions.
template <class Test>
bool has_any(std::string_view text, const Test& test) {
  uint8_t found = 0;
  for (const char character : text) found |= static_cast<uint8_t>(test(static_cast<uint8_t>(character)));
  return found != 0;
}

bool is_unusual(uint8_t byte) { return static_cast<uint8_t>(byte - ' ') > '~' - ' '; }

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  if (text.empty()) return pieces;
  for (const absl::string_view piece : absl::StrSplit(to_absl(text), to_absl(separator)))
    pieces.emplace_back(piece.data(), piece.size());
  return pieces;
}

std::string_view trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(to_absl(text));
  return {trimmed.data(), trimmed.size()};
}

std::optional<std::string_view> status_field(std::string_view status, std::string_view name) {
  while (!status.empty())
    if (std::string_view line = take_until(status, '\n'); take_until(line, ':') == name)
      return line.substr(line.starts_with('\t') ? 1 : 0);
  return std::nullopt;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string to_hex(Bytes bytes) { return absl::BytesToHexString(to_absl(bytes)); }

std::optional<std::vector<int32_t>> parse_cpu_list(std::string_view list) {
  std::vector<int32_t> cpus;
  for (std::string_view range : split(trim(list), ",")) {
    const bool is_range = range.contains('-');
    const auto first = parse_number<uint16_t>(take_until(range, '-'));
    const auto last = is_range ? parse_number<uint16_t>(range) : first;
    if (!first || !last || *last < *first || cpus.size() > max_cpus) return std::nullopt;
    for (int32_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::string seconds_text(uint64_t nanoseconds, bool is_exact) {
  const uint64_t fraction = nanoseconds % 1'000'000'000;
  return fmt::format("{}.{:0{}}", nanoseconds / 1'000'000'000, is_exact ? fraction : fraction / 1000,
                     is_exact ? 9 : 6);
}

void append_percent(std::string& out, uint64_t part, uint64_t whole) {
  const double percent = percent_of(part, whole);
  // Most rows of a large report.
  if (percent < 0.004) {
    out += "0.00%";
    return;
  }
  std::array<char, 32> digits{};
  out.append(digits.data(),
             std::to_chars(digits.begin(), digits.end(), percent, std::chars_format::fixed, 2).ptr) += '%';
}

// Eight bytes at a time: a byte under 0x20 borrows into its top bit, and 0x7f carries into it.
bool is_plain_text(std::string_view text) {
  constexpr uint64_t each_byte = 0x0101010101010101;
  if (text.size() < sizeof(uint64_t)) return !has_any(text, is_unusual);
  uint64_t tops = 0;
  for (size_t offset = 0; offset < text.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + std::min(offset, text.size() - sizeof word), sizeof word);
    tops |= word | (word - each_byte * ' ') | (word + each_byte);
  }
  return (tops & each_byte * 0x80) == 0;
}

void append_printable(std::string& out, std::string_view text) {
  if (is_plain_text(text)) {
    out += text;
    return;
  }
  // fmt 9 reads up to three bytes past an invalid sequence, so the text is given a harmless tail.
  constexpr std::string_view tail = "    ";
  const std::string quoted = fmt::format("{:?}", std::string(text).append(tail));
  // Quotes and backslashes stay as they are, as in plain text.
  out += absl::StrReplaceAll(to_absl(trim(quoted).substr(1, quoted.size() - 2 - tail.size())),
                             {{R"(\\)", R"(\)"}, {R"(\")", R"(")"}});
}

std::string printable(std::string_view text) {
  std::string out;
  append_printable(out, text);
  return out;
}

void append_json(std::string& out, std::string_view text) {
  if (!has_any(text, [](uint8_t byte) { return is_unusual(byte) || byte == '"' || byte == '\\'; }) &&
      !text.contains("</") && !text.contains("<!")) {
    out.append(1, '"').append(text).append(1, '"');
    return;
  }
  const std::string json = nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  out += absl::StrReplaceAll(json, {{"<", "\\u003c"}, {"\x7f", "\\u007f"}});
}

void append_csv(std::string& out, std::string_view text) {
  const size_t start = out.size();
  const std::string_view visible = trim(text);
  if (!visible.empty() && std::string_view("=+-@").contains(visible.front())) out += '\'';
  append_printable(out, text);
  const std::string_view cell = std::string_view(out).substr(start);
  if (has_any(cell, [](uint8_t byte) { return byte == ',' || byte == '"' || byte == ';'; }))
    out.replace(start, cell.size(), '"' + absl::StrReplaceAll(to_absl(cell), {{"\"", "\"\""}}) + '"');
}

std::string escape_markup(std::string_view text) {
  return absl::StrReplaceAll(
      printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace perfmill
