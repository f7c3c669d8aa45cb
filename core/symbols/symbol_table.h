#pragma once

#include <atomic>
#include <optional>

#include "core/base/interner.h"
#include "core/base/nested_ranges.h"
#include "core/base/parallel.h"

namespace perfmill {

enum class Binding : uint8_t { weak, local, global };  // in perf's order of preference

// A symbol as its file lists it. The name must outlive the table.
struct ListedSymbol {
  FileOffset start{};
  uint64_t size = 0;
  std::string_view name;
  Binding binding : 8 = Binding::global;
  uint32_t overwritten : 24 = 0;  // bytes of a JIT's function before `start` that later code took
  // Hashed while the name is still in the cache. The table adds the rank among namesakes.
  uint32_t overload = static_cast<uint32_t>(hash_bytes(name));
};

struct Symbol {
  StringId name = StringId::none;
  // Tells apart overloads and static functions that print alike. It comes from the mangled name
  // and not the address, so a function keeps it when the binary is rebuilt.
  uint32_t overload = 0;
  FileOffset start{};
  uint64_t size = 0;
};

class SymbolTable {
 public:
  enum class Names : uint8_t {
    listed,    // kallsyms and JIT maps: the last alias wins
    mangled,   // ELF: the best alias wins
    demangled  // the same, judged and shown after demangling
  };

  SymbolTable() = default;
  SymbolTable(Buffer<ListedSymbol> symbols, Names names);

  bool empty() const { return symbols_.empty(); }
  size_t size() const { return symbols_.size(); }

  struct Aliases {
    uint32_t first;
    // Of the best one, once it is known. Threads that race to choose it write the same values.
    mutable StringId name;
    mutable uint32_t overload;
  };
  using Range = NestedRanges<Aliases>::Range;
  const NestedRanges<Aliases>& ranges() const { return ranges_; }

  // Of the innermost symbol around `offset`, if there is one.
  const Range* range_at(FileOffset offset) const { return ranges_.find(raw(offset)); }
  // Aliases are judged and demangled on the first hit.
  Symbol symbol_of(const Range& range, StringTable& strings) const;

 private:
  size_t aliases_end(size_t first) const;
  void stretch_and_index();
  void number_namesakes();
  void choose_name(const Aliases& aliases, StringTable& strings) const;

  Buffer<ListedSymbol> symbols_;
  Names names_ = Names::listed;
  NestedRanges<Aliases> ranges_;
};

}  // namespace perfmill
