// The first stage: cuts a recording into chunks.
#pragma once

#include <deque>

#include "stages/context.h"
#include "stages/stream_reader.h"

namespace perfmill {

class ChunkReader {
 public:
  // Streams are numbered from `first_stream`.
  ChunkReader(Recording& recording, StageContext& context, uint32_t first_stream);

  // Null after the chunk that is marked as the last.
  ChunkPtr next();

  size_t chunk_count() const { return ordinal_; }
  uint64_t bytes_read() const;
  bool is_sequential() const { return is_sequential_; }

 private:
  struct Sequential {
    uint32_t stream;
    std::unique_ptr<StreamReader> reader;
  };

  ChunkPtr next_mapped();
  ChunkPtr next_sequential();
  void read_each_stream();

  Recording& recording_;
  StageContext& context_;
  uint32_t first_stream_;
  bool is_sequential_;
  size_t ordinal_ = 0;
  bool has_ended_ = false;

  size_t stream_ = 0;
  size_t offset_ = 0;
  uint64_t finished_bytes_ = 0;
  std::vector<Sequential> open_;
  std::deque<ChunkPtr> ready_;
};

}  // namespace perfmill
