// libFuzzer's entry. FUZZ_TARGET names the parser.
#include <cstdlib>

#include "tests/fuzz/targets.h"

// libtraceevent loses a few bytes on some broken formats.
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): the sanitizer names it
extern "C" const char* __lsan_default_suppressions() { return "leak:libtraceevent"; }

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const auto target = perfmill::testing::fuzz_targets().at(name ? name : "records");
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
