// For tests that need real ELF files.
#pragma once

#include "core/base/text.h"
#include "core/symbols/elf_symbols.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {

class BinaryFixture : public Fixture {
 protected:
  std::string compile(const std::string& name, std::string_view source, const Words& options,
                      const std::string& compiler = "g++", const std::string& extension = ".cc") const {
    // clang 14 writes a .dwo file into its working directory.
    run_tool(Words{"env", "-C", path(""), compiler, save(name + extension, source), "-o", path(name)} +
             (compiler == "rustc" ? Words{} : Words{"-Wl,--build-id"}) + options);
    return path(name);
  }

  static uint64_t offset_of(const ElfFile& file, std::string_view symbol) {
    const std::optional<ElfAddress> address = find_elf_symbol(file, symbol);
    EXPECT_TRUE(address) << symbol;
    return raw(file.offset_of(address.value_or(ElfAddress{})).value_or(FileOffset{}));
  }
};

}  // namespace perfmill::testing
