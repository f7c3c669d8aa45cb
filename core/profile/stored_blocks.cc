// The framing of a .pmill file: checksummed zstd blocks.
#include <zstd.h>

#include "core/format/archive.h"
#include "core/profile/stored_format.h"

namespace perfmill {
namespace {

constexpr std::endian stored_order = std::endian::little;
constexpr size_t block_header_size = 5 * sizeof(uint32_t);
constexpr size_t max_unpacked_block = size_t{1} << 30;
constexpr int compression_level = 3;

}  // namespace

void fail_as_damaged(std::string_view what) { fail("the stored profile is damaged: {}", what); }

bool StoredProfile::is_one(Bytes start) { return start.starts_with(stored_magic); }

std::string stored_file_header(size_t block_count) {
  return ByteWriter(stored_order)
      .put_bytes(stored_magic)
      .put(stored_format_version, static_cast<uint32_t>(block_count))
      .bytes;
}

void append_stored_block(std::string& out, BlockKind kind, size_t first_item, size_t item_count,
                         Bytes message) {
  if (message.size() > max_unpacked_block)
    fail("a block of the stored profile would be larger than {} bytes", max_unpacked_block);
  std::string packed(ZSTD_compressBound(message.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), message.data(), message.size(), compression_level);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  ByteWriter block(stored_order);
  for (const size_t word : {size_t{raw(kind)}, first_item, item_count, message.size(), size})
    block.put(static_cast<uint32_t>(word));
  block.put_bytes({packed.data(), size});
  out += block.put(hash_bytes(block.bytes)).bytes;
}

std::vector<StoredBlock> list_stored_blocks(Bytes file) {
  Cursor in(file.substr(stored_magic.size()), stored_order);
  const auto version = in.read<uint32_t>();
  const auto count = in.read<uint32_t>();
  if (in.ok() && version > stored_format_version)
    fail("it is a stored profile of version {}, and this perfmill reads up to version {}; upgrade perfmill",
         version, stored_format_version);
  std::vector<StoredBlock> blocks;
  uint64_t unpacked_size = 0;
  while (blocks.size() < count && in.ok()) {
    StoredBlock& block = blocks.emplace_back(StoredBlock{in.peek<BlockKind>(0), in.peek<uint32_t>(4),
                                                         in.peek<uint32_t>(8), in.peek<uint32_t>(12)});
    block.framed = in.take(block_header_size + in.peek<uint32_t>(16));
    block.checksum = in.read<uint64_t>();
    unpacked_size += block.unpacked_size;
  }
  if (!in.ok()) fail_as_damaged("it is cut off");
  if (version == 0 || in.remaining() > 0) fail_as_damaged("its header does not match its length");
  // All blocks, so that damage shows whichever of them a query reads.
  for_each_index(blocks.size(), 1, [&](size_t index) {
    const StoredBlock& block = blocks[index];
    if (hash_bytes(block.framed) != block.checksum) fail_as_damaged("a block's checksum is wrong");
    if (block.unpacked_size > max_unpacked_block || block.item_count > block.unpacked_size)
      fail_as_damaged("a block is too large");
  });
  std::map<BlockKind, uint64_t> items;
  for (const StoredBlock& block : blocks)
    if (block.first_item != std::exchange(items[block.kind], uint64_t{block.first_item} + block.item_count))
      fail_as_damaged("its blocks are out of order");
  check_expansion(file.size(), unpacked_size);
  return blocks;
}

std::string StoredBlock::unpack() const {
  const Bytes packed = framed.substr(block_header_size);
  std::string message(unpacked_size, '\0');
  if (ZSTD_decompress(message.data(), message.size(), packed.data(), packed.size()) != message.size())
    fail_as_damaged("a block does not decompress");
  return message;
}

}  // namespace perfmill
