#include "stages/views/call_graph_options.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

template <class Enum>
bool choose(std::string_view word, std::initializer_list<std::string_view> names, Enum& choice) {
  const auto* name = std::ranges::find(names, word);
  if (name != names.end()) choice = static_cast<Enum>(name - names.begin());
  return name != names.end();
}

}  // namespace

void CallGraphOptions::parse(std::string_view text) {
  size_t numbers = 0;
  for (const std::string_view word : split(text, ",")) {
    if (choose(word, {"none", "graph", "fractal", "flat", "folded"}, style) ||
        choose(word, {"function", "address", "srcline"}, key) ||
        choose(word, {"percent", "period", "count"}, value))
      continue;
    const std::optional<double> number = parse_number<double>(word);
    if (word == "caller" || word == "callee") {
      caller_first = word == "caller";
    } else if (number && *number >= 0 && *number <= 100 && numbers == 0) {
      threshold = *number;
      ++numbers;
    } else if (const auto limit = parse_number<uint32_t>(word); limit && numbers++ == 1) {
      print_limit = *limit;
    } else {
      fail(
          "bad -g value '{}': use none, graph, fractal, flat or folded; a threshold from 0 to 100 and a "
          "print limit; "
          "caller or callee; function, address or srcline; percent, period or count",
          word);
    }
  }
}

FrameDetail CallGraphOptions::detail() const {
  FrameDetail detail{FrameDetail::symbols | FrameDetail::unresolved_addresses};
  if (key != Key::function) detail.add({FrameDetail::lines});
  if (key == Key::address) detail.add({FrameDetail::addresses | FrameDetail::offsets});
  return detail;
}

}  // namespace perfmill
