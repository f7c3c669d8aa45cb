#include "core/base/buffer.h"

#include <sys/mman.h>

namespace perfmill {

void prefer_large_pages(std::span<std::byte> block) {
  constexpr size_t large_page = size_t{2} << 20;
  void* start = block.data();
  size_t bytes = block.size();
  if (std::align(large_page, large_page, start, bytes))
    madvise(start, bytes / large_page * large_page, MADV_HUGEPAGE);
}

}  // namespace perfmill
