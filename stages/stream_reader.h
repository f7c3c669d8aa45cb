#pragma once

#include "core/format/decompressor.h"
#include "stages/context.h"

namespace perfmill {

// Reads a stream that cannot be cut at will, because it is a pipe or holds compressed records.
// Its chunks hold whole, uncompressed records, without the AUX data that follows some.
class StreamReader {
 public:
  StreamReader(RecordStream& stream, const StageContext& context);

  ChunkPtr next();
  bool has_ended() const { return has_ended_; }
  uint64_t bytes_read() const { return source_->offset(); }

 private:
  void read_record();
  size_t size_of_samples(const Cursor& window, size_t begin) const;
  void copy_records(Bytes bytes);
  void start_payload(const Record& record);
  void decompress(Decompressor& zstd);
  void frame_new_records();
  void skip_damage();
  void break_compressed_stream();
  void lose(uint64_t begin, uint64_t end);
  void finish();

  const StageContext& context_;
  std::string name_;
  std::unique_ptr<ByteSource> source_;
  std::optional<Decompressor> zstd_;
  Bytes payload_;  // compressed bytes that the source still holds
  ByteRange payload_record_;
  bool is_cut_off_ = false;
  bool is_broken_ = false;  // all payloads form one frame, so none after a bad one can be read

  Buffer<char> buffer_;
  size_t framed_ = 0;  // buffer_ holds whole records up to here, then the start of another
  uint64_t emitted_ = 0;
  std::vector<ByteRange> lost_;
  std::vector<std::string> damage_;
  std::vector<std::string> warnings_;
  bool has_ended_ = false;
};

}  // namespace perfmill
