#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/profile/frame.h"

namespace perfmill {

// perf's -g.
struct CallGraphOptions {
  enum class Style : uint8_t { none, graph, fractal, flat, folded };
  enum class Key : uint8_t { function, address, srcline };
  enum class Value : uint8_t { percent, period, count };

  Style style = Style::graph;
  double threshold = 0.5;  // percent
  size_t print_limit = 0;  // 0 for none
  std::optional<bool> caller_first;
  Key key = Key::function;
  Value value = Value::percent;

  // Applies "type,threshold[,print_limit],order,key,value", of which any may be left out.
  void parse(std::string_view text);
  static std::string syntax();
  // All that parse() takes, besides numbers.
  static std::vector<std::string> words();
  FrameDetail detail() const;
  bool lists_chains() const { return style == Style::flat || style == Style::folded; }
};

}  // namespace perfmill
