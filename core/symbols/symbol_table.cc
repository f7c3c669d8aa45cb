#include "core/symbols/symbol_table.h"

#include <bit>
#include <tuple>

#include "core/base/hash_index.h"
#include "core/base/word_sort.h"
#include "core/symbols/demangle.h"

namespace perfmill {

SymbolTable::SymbolTable(Buffer<ListedSymbol> symbols, Names names)
    : symbols_(std::move(symbols)), names_(names) {
  if (!std::ranges::is_sorted(symbols_, {}, &ListedSymbol::start))
    sort_by_words(symbols_, [](const ListedSymbol& symbol) { return std::array{raw(symbol.start)}; });
  for_each_index(2, symbols_.size() < 4096 ? 2 : 1,
                 [&](size_t job) { job == 0 ? stretch_and_index() : number_namesakes(); });
}

size_t SymbolTable::aliases_end(size_t first) const {
  size_t end = first + 1;
  while (end < symbols_.size() && symbols_[end].start == symbols_[first].start) ++end;
  return end;
}

void SymbolTable::stretch_and_index() {
  constexpr uint64_t page = 4096;
  Buffer<Range> ranges;
  ranges.reserve(symbols_.size());
  for (size_t first = 0, next = 0; first < symbols_.size(); first = next) {
    next = aliases_end(first);
    const uint64_t start = raw(symbols_[first].start);
    if (ListedSymbol& last = symbols_[next - 1]; last.size == 0)
      last.size =
          (next < symbols_.size() ? raw(symbols_[next].start) : (start + page - 1) / page * page + page) -
          start;
    uint64_t end = start;
    for (size_t alias = first; alias < next; ++alias)
      end = std::max(end, raw(end_of(symbols_[alias].start, symbols_[alias].size)));
    const size_t named_by = names_ == Names::listed ? next - 1 : first;
    ranges.push_back({start, end, {static_cast<uint32_t>(named_by), StringId::none, 0}});
  }
  ranges_ = NestedRanges<Aliases>(std::move(ranges));
}

// Symbols with one name and different addresses get consecutive numbers, from the name's hash. Few have a
// namesake, so a sieve of hashes rules out the rest first.
void SymbolTable::number_namesakes() {
  const size_t mask = std::bit_ceil(16 * symbols_.size()) - 1;
  std::vector<bool> seen(mask + 1);
  std::vector<bool> seen_again(mask + 1);
  const ListedSymbol* last = nullptr;
  for (const ListedSymbol& symbol : symbols_) {
    // An exported symbol is listed twice, in .symtab and .dynsym.
    if (last && last->start == symbol.start && last->overload == symbol.overload) continue;
    last = &symbol;
    if (seen[symbol.overload & mask]) seen_again[symbol.overload & mask] = true;
    seen[symbol.overload & mask] = true;
  }
  HashIndex<uint32_t> names;
  std::vector<const ListedSymbol*> latest;  // by name
  for (ListedSymbol& symbol : symbols_) {
    if (!seen_again[symbol.overload & mask]) continue;
    const ListedSymbol*& before = latest[names.find_or_add(
        symbol.overload, [&](uint32_t name) { return latest[name]->name == symbol.name; },
        [&] {
          latest.push_back(&symbol);
          return static_cast<uint32_t>(latest.size() - 1);
        })];
    symbol.overload = before->overload + (before->start != symbol.start ? 1 : 0);
    before = &symbol;
  }
}

[[gnu::noinline]] void SymbolTable::choose_name(const Aliases& aliases, StringTable& strings) const {
  const size_t first = aliases.first;
  const size_t end = names_ == Names::listed ? first + 1 : aliases_end(first);
  const auto merit = [&](size_t index, const std::string& name) {
    const size_t underscores = std::min(name.find_first_not_of('_'), name.size());
    return std::tuple(symbols_[index].size != 0, symbols_[index].binding, ~underscores, name.size());
  };
  size_t best = end;
  std::string best_name;
  for (size_t index = first; index < end; ++index) {
    std::string name =
        names_ == Names::demangled ? demangle(symbols_[index].name) : std::string(symbols_[index].name);
    if (best == end || merit(index, name) > merit(best, best_name)) {
      best = index;
      best_name = std::move(name);
    }
  }
  std::atomic_ref(aliases.overload).store(symbols_[best].overload, std::memory_order_relaxed);
  std::atomic_ref(aliases.name).store(strings.intern(best_name), std::memory_order_release);
}

Symbol SymbolTable::symbol_of(const Range& range, StringTable& strings) const {
  const std::atomic_ref name(range.value.name);
  if (name.load(std::memory_order_acquire) == StringId::none) choose_name(range.value, strings);
  const uint64_t start =
      range.start - (names_ == Names::listed ? symbols_[range.value.first].overwritten : 0U);
  return {name.load(std::memory_order_acquire),
          std::atomic_ref(range.value.overload).load(std::memory_order_relaxed), FileOffset{start},
          range.end - start};
}

}  // namespace perfmill
