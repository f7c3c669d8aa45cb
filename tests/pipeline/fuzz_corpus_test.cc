#include "tests/fuzz/targets.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

// Seeds must be accepted, which shows that the target reaches its parser. The other files once
// crashed it, and need only be survived.
TEST(FuzzCorpus, IsReplayed) {
  for (const auto& [name, target] : fuzz_targets()) {
    size_t seeds = 0;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/fuzz/corpus") / name)) {
      const bool is_seed = entry.path().filename().native().starts_with("seed");
      EXPECT_TRUE(target(read_file(entry)) || !is_seed) << entry.path();
      seeds += is_seed ? 1 : 0;
    }
    EXPECT_GT(seeds, 0U) << name;
  }
}

}  // namespace
}  // namespace perfmill::testing
