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
  for (const Bytes part : unwanted_) {
    const char* begin = part.data();
    const char* end = begin + part.size();
    // Cutting into a large page of the next chunk would cost another interrupt, and a fault.
    if (const auto used = std::ranges::upper_bound(in_use_, begin); used != in_use_.end())
      end = std::min(end, *used, std::less{});
    if (!runs.empty() && std::less_equal{}(begin, std::to_address(runs.back().end()))) {
      begin = runs.back().data();
      end = std::max(end, std::to_address(runs.back().end()), std::less{});
      runs.pop_back();
    }
    runs.emplace_back(begin, end);
  }
  unwanted_.clear();
  return runs;
}

}  // namespace perfmill
