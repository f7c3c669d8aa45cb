#include "core/format/archive.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "core/base/error.h"
#include "core/format/cursor.h"

namespace perfmill {
namespace {

constexpr size_t unpack_block_size = size_t{1} << 20;

bool is_gzip(Bytes start) { return start.starts_with("\x1f\x8b"); }

struct UnpackStep {
  size_t consumed = 0;
  size_t produced = 0;
  bool at_end = false;  // of a member or frame; another may follow
  bool failed = false;
};

template <class Step>
bool unpack_with(ByteSource& source, const File& out, uint64_t enough, const Step& step) {
  Buffer<char> block(unpack_block_size);
  uint64_t total = 0;
  for (bool at_end = false;;) {
    const UnpackStep done = step(source.peek(1).substr(0, unpack_block_size), block);
    if (done.consumed == 0 && done.produced == 0) return at_end && !done.failed;
    source.skip(done.consumed);
    source.release_consumed();
    check_expansion(source.offset(), total += done.produced);
    out.write({block.data(), done.produced});
    if (done.failed) return false;
    if (total >= enough) return true;
    at_end = done.at_end;
  }
}

bool unpack_gzip(ByteSource& source, const File& out, uint64_t enough) {
  z_stream stream{};
  constexpr int gzip_wrapper = 16;
  if (inflateInit2(&stream, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  return unpack_with(source, out, enough, [&](Bytes in, Buffer<char>& block) {
    // As gzip does, for a file that a tape or dd has padded.
    if (stream.total_in == 0 && in.starts_with('\0'))
      return UnpackStep{std::min(in.find_first_not_of('\0'), in.size()), 0, true};
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = static_cast<uInt>(block.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_STREAM_END) inflateReset(&stream);
    return UnpackStep{in.size() - stream.avail_in, block.size() - stream.avail_out, status == Z_STREAM_END,
                      status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR};
  });
}

bool unpack_zstd(ByteSource& source, const File& out, uint64_t enough) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  constexpr int window_of_zstd_long = 31;
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, window_of_zstd_long);
  return unpack_with(source, out, enough, [&](Bytes in, Buffer<char>& block) {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{block.data(), block.size(), 0};
    const size_t status = ZSTD_decompressStream(context.get(), &output, &input);
    return UnpackStep{input.pos, output.pos, status == 0, ZSTD_isError(status) != 0};
  });
}

}  // namespace

void check_expansion(uint64_t compressed, uint64_t expanded) {
  if (expanded > expansion_allowance && (expanded - expansion_allowance) / max_expansion > compressed)
    fail("it expands to more than {} times its compressed size", max_expansion);
}

bool is_archive(Bytes start) {
  const auto magic = Cursor(start, std::endian::little).peek<uint32_t>(0);
  return is_gzip(start) || magic == ZSTD_MAGICNUMBER ||
         (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

bool unpack_archive(ByteSource& source, const File& out, uint64_t enough) {
  return is_gzip(source.peek(2)) ? unpack_gzip(source, out, enough) : unpack_zstd(source, out, enough);
}

}  // namespace perfmill
