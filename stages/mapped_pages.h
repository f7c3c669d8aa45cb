#pragma once

#include <mutex>
#include <vector>

#include "core/base/file.h"

namespace perfmill {

// Maps and unmaps the pages of a recording's chunks. Each unmapping interrupts every core that runs this
// process, so it waits for several chunks, and takes neighbours in one call.
class MappedPages {
 public:
  explicit MappedPages(size_t chunks_at_once) : chunks_at_once_(chunks_at_once) {}

  // Both only advise: the bytes can be read at any time.
  void map(Bytes part);
  // `part` may reach into the next chunk.
  void unmap_soon(Bytes part);

 private:
  std::vector<Bytes> take_unwanted_runs();

  const size_t chunks_at_once_;
  std::mutex mutex_;
  std::vector<const char*> in_use_;  // the starts of chunks
  std::vector<Bytes> unwanted_;
};

}  // namespace perfmill
