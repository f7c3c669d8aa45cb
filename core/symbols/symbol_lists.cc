#include "core/symbols/symbol_lists.h"

#include <absl/container/btree_map.h>
#include <absl/strings/ascii.h>

#include <ranges>

#include "core/base/text.h"

namespace perfmill {
namespace {

constexpr size_t text_block_size = size_t{256} << 10;

// The lines that start in [begin, end).
std::string_view whole_lines(std::string_view text, size_t begin, size_t end) {
  const auto line_start = [&](size_t at) {
    return at == 0 ? 0 : std::min(text.find('\n', at - 1), text.size() - 1) + 1;
  };
  return text.substr(line_start(begin), line_start(end) - line_start(begin));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = take_until(text, '\n');
  return line.substr(0, absl::StripTrailingAsciiWhitespace({line.data(), line.size()}).size());
}

// Flattened, so that the library sees a constant base.
[[gnu::flatten]] std::optional<uint64_t> take_hex(std::string_view& line) {
  std::string_view digits = take_until(line, ' ');
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  return parse_number<uint64_t>(digits, 16);
}

bool is_wanted_type(char type) {
  const int lower_case = type | 0x20;
  return lower_case == 't' || lower_case == 'w' || lower_case == 'd' || lower_case == 'b';
}

// A JIT reuses the memory of dead code, so a line outranks the earlier ones that it overlaps. In a table, the
// symbol that starts last wins, so it is enough that none starts inside a later one.
void make_way_for_later_code(Buffer<ListedSymbol>& symbols) {
  absl::btree_map<FileOffset, FileOffset> taken;  // start by end; no two touch
  for (ListedSymbol& symbol : symbols | std::views::reverse) {
    const FileOffset own_end = end_of(symbol.start, symbol.size);
    auto [start, end] = std::pair(symbol.start, own_end);
    auto next = taken.lower_bound(start);
    if (next != taken.end() && next->second <= start) symbol.start = std::min(next->first, own_end);
    symbol.overwritten = static_cast<uint32_t>(raw(symbol.start) - raw(start));
    symbol.size = raw(own_end) - raw(symbol.start);
    for (; next != taken.end() && next->second <= end; next = taken.erase(next)) {
      start = std::min(start, next->second);
      end = std::max(end, next->first);
    }
    taken.emplace_hint(next, end, start);
  }
  std::erase_if(symbols, [](const ListedSymbol& symbol) { return symbol.size == 0; });
}

}  // namespace

Kallsyms::Kallsyms(std::string_view text) : blocks_(text.size() / text_block_size + 1) {
  text = without_byte_order_mark(text);
  for_each_block(text.size(), text_block_size, [&](size_t begin, size_t end) {
    Block block;
    block.kernel.reserve((end - begin) / 32);
    for (std::string_view lines = whole_lines(text, begin, end); !lines.empty();) {
      std::string_view line = take_line(lines);
      const uint64_t address = take_hex(line).value_or(0);
      if (address == 0 || line.size() < 3 || !is_wanted_type(line[0]) || line[1] != ' ' || line[2] == '$')
        continue;
      line.remove_prefix(2);
      const size_t bracket = line.ends_with(']') ? std::min(line.rfind('['), line.size()) : line.size();
      const std::string_view module = line.substr(bracket);
      const std::string_view name = module.empty() ? line : trim(line.substr(0, bracket));
      if (!name.empty())
        (module.empty() ? block.kernel : block.modules[module]).emplace_back() = {Address{address}, name};
    }
    blocks_[begin / text_block_size] = std::move(block);
  });
}

std::optional<Address> Kallsyms::address_of(std::string_view name) const {
  for (const Block& block : blocks_)
    for (const Line& line : block.kernel)
      if (line.name == name) return line.address;
  return std::nullopt;
}

Buffer<ListedSymbol> Kallsyms::symbols(std::string_view module, uint64_t shift) const {
  std::vector<const Buffer<Line>*> parts;
  std::vector<size_t> starts{0};
  for (const Block& block : blocks_) {
    if (!module.empty() && !block.modules.contains(module)) continue;
    parts.push_back(module.empty() ? &block.kernel : &block.modules.at(module));
    starts.push_back(starts.back() + parts.back()->size());
  }
  Buffer<ListedSymbol> symbols(starts.back());
  for_each_index(parts.size(), 1, [&](size_t part) {
    size_t place = starts[part];
    for (const auto& [address, name] : *parts[part])
      symbols[place++] = {.start = FileOffset{raw(address) + shift}, .name = name};
  });
  return symbols;
}

std::vector<ListedModule> parse_module_list(std::string_view text) {
  std::vector<ListedModule> modules;
  for (text = without_byte_order_mark(text); !text.empty();) {
    // name size users dependencies state address
    std::vector<std::string_view> words = split(trim(take_line(text)), " ");
    if (const uint64_t start = words.size() < 6 ? 0 : take_hex(words[5]).value_or(0); start != 0)
      modules.push_back({words[0], Address{start}, parse_number<uint32_t>(words[1]).value_or(0)});
  }
  return modules;
}

Buffer<ListedSymbol> parse_jit_map(std::string_view text) {
  Buffer<ListedSymbol> symbols;
  for (text = without_byte_order_mark(text); !text.empty();) {
    std::string_view line = take_line(text);
    const std::optional<uint64_t> start = take_hex(line);
    const uint64_t size = take_hex(line).value_or(0);
    if (start && size != 0 && !line.empty())
      symbols.push_back({.start = FileOffset{*start}, .size = size, .name = line});
  }
  if (std::ranges::adjacent_find(symbols, std::greater_equal{}, &ListedSymbol::start) != symbols.end())
    make_way_for_later_code(symbols);
  return symbols;
}

}  // namespace perfmill
