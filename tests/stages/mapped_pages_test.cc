#include "stages/mapped_pages.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

namespace perfmill::testing {
namespace {

// Anonymous pages lose their bytes when they are unmapped, which shows which were.
TEST(MappedPages, UnmapsFinishedChunksAndTheirOverhangButNoChunkInUse) {
  constexpr size_t chunk = size_t{64} << 10;
  constexpr size_t count = 7;
  auto* bytes = static_cast<char*>(
      mmap(nullptr, count * chunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(bytes, MAP_FAILED);
  std::fill_n(bytes, count * chunk, 'x');
  const auto mapped = [&] {
    std::string marks;
    for (size_t index = 0; index < count; ++index) marks += bytes[index * chunk] == 'x' ? 'x' : '-';
    return marks;
  };

  MappedPages pages(3);
  for (const size_t index : {0U, 1U, 2U, 3U}) pages.map({bytes + index * chunk, chunk});
  for (const size_t index : {3U, 0U}) pages.unmap_soon({bytes + index * chunk, 2 * chunk});
  EXPECT_EQ(mapped(), "xxxxxxx");
  pages.unmap_soon({bytes + 2 * chunk, 2 * chunk});
  EXPECT_EQ(mapped(), "-x---xx");
  munmap(bytes, count * chunk);
}

}  // namespace
}  // namespace perfmill::testing
