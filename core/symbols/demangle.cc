#include "core/symbols/demangle.h"

#include <cxxabi.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>

#include "core/base/text.h"

namespace perfmill {
namespace {

std::optional<std::string> demangle_native(std::string_view name) {
  // A version or "@plt" is not part of the mangled name.
  const size_t suffix = std::min(name.find('@'), name.size());
  const std::string mangled(name.substr(0, suffix));
  std::unique_ptr<char, void (*)(void*)> plain(cplus_demangle(mangled.c_str(), DMGL_AUTO), std::free);
  // The C++ library is newer than libiberty, and so knows C++23, but cannot leave parameters out.
  if (!plain && mangled.starts_with("_Z"))
    plain.reset(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr));
  if (!plain) return std::nullopt;
  return std::string(plain.get()).append(name.substr(suffix));
}

// camlList__map_123 is List.map_123, and $xx is a byte in hex.
std::optional<std::string> demangle_ocaml(std::string_view name) {
  if (name.size() < 5 || !name.starts_with("caml") || std::isupper(static_cast<uint8_t>(name[4])) == 0)
    return std::nullopt;
  std::string plain;
  for (name.remove_prefix(4); !name.empty();) {
    const auto byte =
        name[0] == '$' && name.size() > 2 ? parse_number<uint8_t>(name.substr(1, 2), 16) : std::nullopt;
    const bool is_dot = name.starts_with("__");
    plain += is_dot ? '.' : static_cast<char>(byte.value_or(name[0]));
    name.remove_prefix(is_dot ? 2 : (byte ? 3 : 1));
  }
  return plain;
}

// Consumes one type descriptor (JVM specification, 4.3.2).
std::optional<std::string> take_java_type(std::string_view& text) {
  static constexpr std::string_view codes = "BCDFIJSZ";
  static constexpr auto primitives =
      std::to_array<std::string_view>({"byte", "char", "double", "float", "int", "long", "short", "boolean"});
  const size_t dimensions = text.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return std::nullopt;
  const char code = text[dimensions];
  text.remove_prefix(dimensions + 1);
  std::string type;
  if (code == 'L' && text.contains(';')) {
    type = take_until(text, ';');
    std::ranges::replace(type, '/', '.');
  } else if (codes.contains(code)) {
    type = primitives[codes.find(code)];
  } else {
    return std::nullopt;
  }
  for (size_t dimension = 0; dimension < dimensions; ++dimension) type += "[]";
  return type;
}

// Ljava/lang/String;charAt(I)C is java.lang.String.charAt(int).
std::optional<std::string> demangle_java(std::string_view name) {
  if (!name.starts_with('L') || !name.contains(')')) return std::nullopt;
  const std::optional<std::string> owner = take_java_type(name);
  if (!owner) return std::nullopt;
  const std::string_view method = take_until(name, '(');
  std::vector<std::string> parameters;
  while (!name.starts_with(')')) {
    std::optional<std::string> type = take_java_type(name);
    if (!type) return std::nullopt;
    parameters.push_back(std::move(*type));
  }
  return fmt::format("{}.{}({})", *owner, method, fmt::join(parameters, ", "));
}

}  // namespace

std::string demangle(std::string_view name) {
  for (const auto attempt : {demangle_native, demangle_ocaml, demangle_java})
    if (std::optional<std::string> plain = attempt(name)) return std::move(*plain);
  return std::string(name);
}

std::string without_template_arguments(std::string_view name) {
  std::string brief;
  size_t depth = 0;
  char previous = '\0';
  for (const char letter : name) {
    const bool follows_name = std::isalnum(static_cast<unsigned char>(previous)) != 0 || previous == '_';
    if (depth > 0 && letter == '>' && previous != '-') --depth;
    if (depth == 0) brief += letter;
    // Rust's "<Vec as Drop>::drop" has nothing else to tell it by.
    if (letter == '<' && (depth > 0 || (follows_name && !brief.ends_with("operator<")))) ++depth;
    previous = letter;
  }
  return depth == 0 ? brief : std::string(name);
}

}  // namespace perfmill
