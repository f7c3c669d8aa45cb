#include "pipeline/cli/option_values.h"

#include <absl/strings/ascii.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"

namespace perfmill {
namespace {

// A number, then one of `units` in any case.
std::optional<uint64_t> parse_with_unit(std::string text,
                                        std::initializer_list<std::pair<std::string_view, double>> units) {
  absl::AsciiStrToLower(&text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_number<double>(std::string_view(text).substr(0, digits));
  for (const auto& [unit, factor] : units)
    if (number && trim(std::string_view(text).substr(digits)) == unit && *number * factor >= 1 &&
        *number * factor < 0x1p63)
      return static_cast<uint64_t>(std::llround(*number * factor));
  return std::nullopt;
}

bool has_open_bracket(std::string_view name) {
  int depth = 0;
  for (size_t place = 0; place < name.size(); ++place) {
    const std::string_view before = name.substr(0, place);
    const auto follows_word = [&](std::string_view word) {
      const std::string_view rest = before.substr(0, before.size() - word.size());
      return before.ends_with(word) && (rest.empty() || rest.ends_with(':') || rest.ends_with(' '));
    };
    const bool is_arrow = name[place] == '>' && (before.ends_with('-') || before.ends_with('='));
    const bool is_operator =
        (name[place] == '<' || name[place] == '>') &&
        (follows_word("operator") || follows_word(fmt::format("operator{}", name[place])));
    if (is_arrow || is_operator) continue;
    depth += std::string_view("(<[{").contains(name[place]) ? 1 : 0;
    depth -= std::string_view(")>]}").contains(name[place]) ? 1 : 0;
  }
  return depth > 0;
}

}  // namespace

std::vector<std::string> parse_list(const std::string& text) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ","))
    if (!word.empty()) words.emplace_back(word);
  if (words.empty()) fail("the list '{}' is empty", text);
  return words;
}

uint64_t parse_size(const std::string& text) {
  const auto size = parse_with_unit(text, {{"", 1},
                                           {"k", 0x1p10},
                                           {"m", 0x1p20},
                                           {"g", 0x1p30},
                                           {"t", 0x1p40},
                                           {"kb", 0x1p10},
                                           {"mb", 0x1p20},
                                           {"gb", 0x1p30},
                                           {"tb", 0x1p40}});
  if (!size) fail("'{}' is not a size such as 512M or 8G", text);
  return *size;
}

uint64_t parse_nanoseconds(const std::string& text) {
  const auto time = parse_with_unit(text, {{"", 1}, {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
  if (!time) fail("'{}' is not a time such as 100ms", text);
  return *time;
}

std::vector<std::string> parse_names(const std::string& text) {
  std::vector<std::string> names;
  for (const std::string& piece : parse_list(text)) {
    if (names.empty() || !piece.starts_with(' ')) {
      names.push_back(piece);
    } else if (has_open_bracket(names.back())) {
      names.back() += ',' + piece;
    } else if (const size_t start = piece.find_first_not_of(' '); start != std::string::npos) {
      names.push_back(piece.substr(start));
    }
  }
  return names;
}

std::pair<std::string, std::string> parse_assignment(std::string_view option, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) fail("{} takes NAME=VALUE, not '{}'", option, text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

}  // namespace perfmill
