// The text formats that list code by address: kallsyms, modules and JIT maps. Names are views of the text.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/symbols/symbol_table.h"

namespace perfmill {

class Kallsyms {
 public:
  explicit Kallsyms(std::string_view text);

  // Nothing if the name is not listed, or if kptr_restrict hid the addresses.
  std::optional<Address> address_of(std::string_view name) const;

  // The symbols of "[module]", or of the kernel itself for "", with `shift` added to each.
  Buffer<ListedSymbol> symbols(std::string_view module, uint64_t shift) const;

 private:
  struct Line {
    Address address;
    std::string_view name;
  };
  struct Block {
    Buffer<Line> kernel;
    absl::flat_hash_map<std::string_view, Buffer<Line>> modules;
  };

  std::vector<Block> blocks_;
};

struct ListedModule {
  std::string_view name;
  Address start;
  uint32_t size;
};

// /proc/modules, without those whose address kptr_restrict hid.
std::vector<ListedModule> parse_module_list(std::string_view text);

// /tmp/perf-PID.map: hex start, hex size, name.
Buffer<ListedSymbol> parse_jit_map(std::string_view text);

}  // namespace perfmill
