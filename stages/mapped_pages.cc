#include "stages/mapped_pages.h"

#include <algorithm>

namespace perfmill {

void MappedPages::map(Bytes part) {
  {
    const std::lock_guard lock(mutex_);
    in_use_.push_back(part.data());
    if (std::erase_if(unwanted_, [&](Bytes each) { return each.data() == part.data(); }) > 0) return;
  }
  MappedFile::will_read(part);
}

void MappedPages::unmap_soon(Bytes part) {
  std::vector<Bytes> runs;
  {
    const std::lock_guard lock(mutex_);
    std::erase(in_use_, part.data());
    unwanted_.push_back(part);
    if (unwanted_.size() >= chunks_at_once_) runs = take_unwanted_runs();
  }
  for (const Bytes run : runs) MappedFile::release(run);
}

std::vector<Bytes> MappedPages::take_unwanted_runs() {
  std::vector<Bytes> runs;
  std::ranges::sort(unwanted_, {}, &Bytes::data);
  std::ranges::sort(in_use_);
  for (auto next = unwanted_.begin(); next != unwanted_.end();) {
    const char* begin = next->data();
    const char* end = begin;
    for (; next != unwanted_.end() && std::less_equal{}(next->data(), end); ++next)
      end = std::max(end, next->data() + next->size(), std::less{});
    // Cutting into a large page of the next chunk would cost another interrupt, and a fault.
    if (const auto used = std::ranges::upper_bound(in_use_, std::prev(next)->data()); used != in_use_.end())
      end = std::min(end, *used, std::less{});
    runs.emplace_back(begin, end);
  }
  unwanted_.clear();
  return runs;
}

}  // namespace perfmill
