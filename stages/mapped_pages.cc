#include "stages/mapped_pages.h"

#include <algorithm>

namespace perfmill {

void MappedPages::map(Bytes part) {
  {
    const std::lock_guard lock(mutex_);
    if (std::erase_if(unwanted_, [&](Bytes each) { return each.data() == part.data(); }) > 0) return;
  }
  MappedFile::will_read(part);
}

void MappedPages::unmap_soon(Bytes part) {
  std::vector<Bytes> parts;
  {
    const std::lock_guard lock(mutex_);
    unwanted_.push_back(part);
    if (unwanted_.size() < chunks_at_once_) return;
    parts.swap(unwanted_);
  }
  std::ranges::sort(parts, {}, &Bytes::data);
  for (auto next = parts.begin(); next != parts.end();) {
    const char* begin = next->data();
    const char* end = begin;
    for (; next != parts.end() && std::less_equal{}(next->data(), end); ++next)
      end = std::max(end, next->data() + next->size());
    MappedFile::release({begin, end});
  }
}

}  // namespace perfmill
