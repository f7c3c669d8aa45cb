#include "core/symbols/symbol_table.h"

#include <tuple>

#include "core/base/group_equal.h"
#include "core/symbols/demangle.h"

namespace perfmill {
namespace {

uint64_t end_of(const ListedSymbol& symbol) {
  return raw(symbol.start) + std::min(symbol.size, UINT64_MAX - raw(symbol.start));
}

}  // namespace

SymbolTable::SymbolTable(Buffer<ListedSymbol> symbols, Names names)
    : symbols_(std::move(symbols)), names_(names), chosen_(symbols_.size()) {
  if (!std::ranges::is_sorted(symbols_, {}, &ListedSymbol::start)) {
    uint32_t order = 0;
    for (ListedSymbol& symbol : symbols_) symbol.order = order++;
    sort_in_parallel(symbols_, [](const ListedSymbol& left, const ListedSymbol& right) {
      return std::tie(left.start, left.order) < std::tie(right.start, right.order);
    });
  }
  stretch_and_index();
  number_namesakes();
}

size_t SymbolTable::aliases_end(size_t first) const {
  size_t end = first + 1;
  while (end < symbols_.size() && symbols_[end].start == symbols_[first].start) ++end;
  return end;
}

void SymbolTable::stretch_and_index() {
  constexpr uint64_t page = 4096;
  ranges_.reserve(symbols_.size());
  for (size_t first = 0, next = 0; first < symbols_.size(); first = next) {
    next = aliases_end(first);
    const uint64_t start = raw(symbols_[first].start);
    if (ListedSymbol& last = symbols_[next - 1]; last.size == 0)
      last.size =
          (next < symbols_.size() ? raw(symbols_[next].start) : (start + page - 1) / page * page + page) -
          start;
    uint64_t end = start;
    for (size_t alias = first; alias < next; ++alias) end = std::max(end, end_of(symbols_[alias]));
    ranges_.add(start, end, static_cast<uint32_t>(first));
  }
}

// Symbols with one name and different addresses get consecutive numbers, from the name's hash.
void SymbolTable::number_namesakes() {
  const auto hashes =
      tabulate<uint64_t>(symbols_.size(), [&](size_t index) { return hash_bytes(symbols_[index].name); });
  overloads_.resize(symbols_.size());
  Buffer<uint32_t> latest(symbols_.size());
  group_equal(
      symbols_.size(), [&](size_t index) { return hashes[index]; },
      [&](size_t left, size_t right) { return hashes[left] == hashes[right]; },
      [&](uint32_t first, uint32_t index) {
        overloads_[index] = first == index
                                ? static_cast<uint32_t>(hashes[index])
                                : overloads_[latest[first]] +
                                      (symbols_[latest[first]].start != symbols_[index].start ? 1 : 0);
        latest[first] = index;
      });
}

uint64_t SymbolTable::choose_name(size_t first, StringTable& strings) const {
  const size_t end = aliases_end(first);
  const auto merit = [&](size_t index, const std::string& name) {
    const size_t underscores = std::min(name.find_first_not_of('_'), name.size());
    return std::tuple(symbols_[index].size != 0, symbols_[index].binding, ~underscores, name.size());
  };
  size_t best = end;
  std::string best_name;
  for (size_t index = names_ == Names::listed ? end - 1 : first; index < end; ++index) {
    std::string name =
        names_ == Names::demangled ? demangle(symbols_[index].name) : std::string(symbols_[index].name);
    if (best == end || merit(index, name) > merit(best, best_name)) {
      best = index;
      best_name = std::move(name);
    }
  }
  return uint64_t{best} << 32 | raw(strings.intern(best_name));
}

std::optional<Symbol> SymbolTable::find(FileOffset offset, StringTable& strings) const {
  const std::optional<uint32_t> first = ranges_.find(raw(offset));
  if (!first) return std::nullopt;
  uint64_t chosen = chosen_[*first].load(std::memory_order_acquire);
  if (chosen == 0) chosen_[*first].store(chosen = choose_name(*first, strings), std::memory_order_release);
  const ListedSymbol& symbol = symbols_[chosen >> 32];
  return Symbol{static_cast<StringId>(chosen), overloads_[chosen >> 32], symbol.start, symbol.size};
}

}  // namespace perfmill
