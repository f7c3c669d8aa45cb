#include "core/base/buffer.h"

#include <sys/mman.h>

namespace perfmill {

void prefer_large_pages(void* block, size_t bytes) {
  constexpr size_t large_page = size_t{2} << 20;
  if (std::align(large_page, large_page, block, bytes))
    madvise(block, bytes / large_page * large_page, MADV_HUGEPAGE);
}

}  // namespace perfmill
