#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/buffer.h"
#include "core/format/cursor.h"

struct ZSTD_DCtx_s;

namespace perfmill {

// Unpacks the payloads of perf record -z, which together form one zstd frame.
class Decompressor {
 public:
  // The most that one step() adds.
  static constexpr size_t block_size = size_t{128} << 10;

  Decompressor();
  static bool starts_frame(Bytes payload);

  // Takes some of `payload`, and appends what is sound. False if the data is broken, and then it is of no
  // more use.
  bool step(Bytes& payload, Buffer<char>& out);
  bool has_more_output() const { return has_more_output_; }
  // A compressed block gives nothing until it is whole.
  bool is_inside_block() const { return is_inside_block_; }

 private:
  bool vouches_for_zeros(Bytes output) const;

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
  bool has_more_output_ = false;
  bool is_inside_block_ = false;
  std::string last_input_;
  std::vector<std::string> zeroed_sectors_;  // of this block, each after the bytes that came before it
};

}  // namespace perfmill
