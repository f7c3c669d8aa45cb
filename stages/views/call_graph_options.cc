#include "stages/views/call_graph_options.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

// In the order of the values that they choose.
constexpr auto style_words = std::to_array<std::string_view>({"none", "graph", "fractal", "flat", "folded"});
constexpr auto order_words = std::to_array<std::string_view>({"callee", "caller"});
constexpr auto key_words = std::to_array<std::string_view>({"function", "address", "srcline"});
constexpr auto value_words = std::to_array<std::string_view>({"percent", "period", "count"});

template <class Enum>
bool choose(std::string_view word, std::span<const std::string_view> names, Enum& choice) {
  const auto name = std::ranges::find(names, word);
  if (name != names.end()) choice = static_cast<Enum>(name - names.begin());
  return name != names.end();
}

}  // namespace

void CallGraphOptions::parse(std::string_view text) {
  size_t numbers = 0;
  for (const std::string_view word : split(text, ",")) {
    if (choose(word, style_words, style) || choose(word, key_words, key) || choose(word, value_words, value))
      continue;
    const std::optional<double> number = parse_number<double>(word);
    if (bool is_caller = false; choose(word, order_words, is_caller)) {
      caller_first = is_caller;
    } else if (number && *number >= 0 && *number <= 100 && numbers == 0) {
      threshold = *number;
      ++numbers;
    } else if (const auto limit = parse_number<uint32_t>(word); limit && numbers++ == 1) {
      print_limit = *limit;
    } else {
      fail("bad -g value '{}': use {}", word, syntax());
    }
  }
}

std::string CallGraphOptions::syntax() {
  return fmt::format("{}; a threshold from 0 to 100 and a print limit; {}; {}; {}",
                     fmt::join(style_words, "|"), fmt::join(order_words, "|"), fmt::join(key_words, "|"),
                     fmt::join(value_words, "|"));
}

std::vector<std::string> CallGraphOptions::words() {
  std::vector<std::string> all;
  for (const auto names :
       std::to_array<std::span<const std::string_view>>({style_words, order_words, key_words, value_words}))
    for (const std::string_view name : names) all.emplace_back(name);
  return all;
}

FrameDetail CallGraphOptions::detail() const {
  FrameDetail detail{FrameDetail::symbols | FrameDetail::unresolved_addresses};
  if (key != Key::function) detail.add({FrameDetail::lines});
  if (key == Key::address) detail.add({FrameDetail::addresses | FrameDetail::offsets});
  return detail;
}

}  // namespace perfmill
