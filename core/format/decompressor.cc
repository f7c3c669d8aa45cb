#include "core/format/decompressor.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>

namespace perfmill {
namespace {

constexpr size_t disk_sector = 512;
constexpr size_t zstd_block_header_size = 3;
// zstd overlooks a sector of zeros only when it has found no match for far longer than this.
constexpr size_t telling_bytes = size_t{16} << 10;
static_assert(Decompressor::block_size == ZSTD_BLOCKSIZE_MAX);

size_t bytes_before_zeroed_sector(Bytes payload) {
  return static_cast<size_t>(std::ranges::search_n(payload, disk_sector, '\0').begin() - payload.begin());
}

}  // namespace

Decompressor::Decompressor() : zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!zstd_) throw std::bad_alloc();
}

bool Decompressor::starts_frame(Bytes payload) {
  return Cursor(payload, std::endian::little).peek<uint32_t>(0) == ZSTD_MAGICNUMBER;
}

bool Decompressor::step(Bytes& payload, Buffer<char>& out) {
  const size_t sound = bytes_before_zeroed_sector(payload);
  const bool is_at_zeros = sound == 0 && !has_more_output_;
  if (is_at_zeros) zeroed_sectors_.push_back(last_input_ + std::string(disk_sector, '\0'));
  const size_t filled = out.size();
  out.resize(filled + block_size);
  ZSTD_inBuffer input{payload.data(), is_at_zeros ? disk_sector : sound, 0};
  ZSTD_outBuffer output{out.data() + filled, block_size, 0};
  const size_t wanted = ZSTD_decompressStream(zstd_.get(), &output, &input);
  const bool is_sound = output.pos == 0 || vouches_for_zeros({out.data() + filled, output.pos});
  out.resize(filled + (is_sound ? output.pos : 0));
  if (output.pos > 0) zeroed_sectors_.clear();

  const size_t kept = std::min(input.pos, telling_bytes);
  last_input_ += payload.substr(input.pos - kept, kept);
  last_input_.erase(0, last_input_.size() - std::min(last_input_.size(), telling_bytes));
  payload.remove_prefix(input.pos);
  has_more_output_ = output.pos == output.size;
  is_inside_block_ = (wanted != 0 && wanted != zstd_block_header_size) || !zeroed_sectors_.empty();
  return is_sound && ZSTD_isError(wanted) == 0 && zeroed_sectors_.size() * disk_sector <= block_size;
}

// perf writes no checksum, and zstd may turn a zeroed sector into records that never were. So many zeros are
// real only among bytes that did not compress, and then they come out as they went in: at once, or with the
// rest of their block.
bool Decompressor::vouches_for_zeros(Bytes output) const {
  return std::ranges::all_of(zeroed_sectors_, [&](Bytes sector) {
    return output == sector.substr(sector.size() - disk_sector) ||
           memmem(output.data(), output.size(), sector.data(), sector.size()) != nullptr;
  });
}

}  // namespace perfmill
