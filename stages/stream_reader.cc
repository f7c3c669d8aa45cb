#include "stages/stream_reader.h"

#include "core/base/text.h"
#include "core/format/archive.h"
#include "core/format/framing.h"
#include "core/format/header.h"

namespace perfmill {

StreamReader::StreamReader(RecordStream& stream, const StageContext& context)
    : context_(context),
      name_(stream.name),
      source_(stream.pipe ? std::move(stream.pipe)
                          : std::make_unique<ByteSource>(stream.file, stream.bytes)) {}

ChunkPtr StreamReader::next() {
  buffer_.reserve(context_.tuning.chunk_size + Decompressor::block_size + max_record_size);
  while (framed_ < context_.tuning.chunk_size && !has_ended_) {
    if (!is_broken_ && zstd_ && (!payload_.empty() || zstd_->has_more_output())) {
      decompress(*zstd_);
    } else {
      read_record();
    }
  }
  source_->release_consumed();

  auto chunk = std::make_shared<Chunk>();
  chunk->is_framed = true;
  chunk->stream_offset = std::exchange(emitted_, emitted_ + framed_);
  chunk->damage = std::exchange(damage_, {});
  chunk->warnings = std::exchange(warnings_, {});
  Buffer<char> rest(buffer_.begin() + static_cast<ptrdiff_t>(framed_), buffer_.end());
  buffer_.resize(std::exchange(framed_, 0));
  chunk->bytes = ChunkBytes(std::exchange(buffer_, std::move(rest)));
  check_expansion(source_->offset(), emitted_);
  return chunk;
}

void StreamReader::read_record() {
  const Cursor window(source_->peek(Framing::lookahead), context_.metadata.order);
  if (window.remaining() == 0) return finish();
  const Record record = Record::at(window, 0);
  if (record.is_compressed() && record.size > window.remaining()) {
    // Cut off, but what is there still decompresses.
    start_payload(
        {record.type, record.misc, static_cast<uint16_t>(window.remaining()),
         Cursor(window.rest().substr(std::min(record_header_size, window.remaining())), window.order())});
    is_cut_off_ = true;
    return;
  }
  if (!Framing(context_.events, window).is_intact(record, 0)) return skip_damage();
  if (record.is_compressed()) return start_payload(record);
  const size_t size = record.size + (record.payload_size() == 0 ? size_of_samples(window, record.size) : 0);
  copy_records(window.rest().substr(0, size));
  const uint64_t begin = source_->offset();
  source_->skip(size);
  source_->skip(record.payload_size());
  if (source_->offset() - begin - size < record.payload_size()) lose(begin, source_->offset());
}

// The samples from `begin` on that fit the chunk, and that the window is long enough to judge.
size_t StreamReader::size_of_samples(const Cursor& window, size_t begin) const {
  const Framing framing(context_.events, window);
  size_t end = begin;
  while (framed_ + end < context_.tuning.chunk_size &&
         end + max_record_size + record_header_size <= window.remaining()) {
    const Record record = Record::at(window, end);
    if (record.type != RecordType::sample || !framing.is_intact(record, end)) break;
    prefetch_lines(window.rest().data() + end + 2048, 4);
    end += record.size;
  }
  return end - begin;
}

// They go before a compressed record that is only partly here, as that one is not yet complete.
void StreamReader::copy_records(Bytes bytes) {
  const size_t partial = buffer_.size() - framed_;
  buffer_.resize(buffer_.size() + bytes.size());
  char* place = buffer_.data() + framed_;
  if (partial > 0) std::memmove(place + bytes.size(), place, partial);
  std::memcpy(place, bytes.data(), bytes.size());
  framed_ += bytes.size();
}

void StreamReader::start_payload(const Record& record) {
  Cursor body = record.body;
  payload_ = record.type == RecordType::compressed2
                 ? body.rest().substr(std::min<size_t>(8, body.remaining()), body.word(0))
                 : body.rest();
  payload_record_ = {source_->offset(), source_->offset() + record.size};
  // A header with no body keeps the count of these records.
  const std::string header =
      ByteWriter(body.order()).put(record.type, record.misc, uint16_t{record_header_size}).bytes;
  copy_records(header);
  source_->skip(record.size);

  const bool starts_frame = Decompressor::starts_frame(payload_);
  if (!zstd_ && !starts_frame && payload_.size() >= sizeof(uint32_t))
    damage_.emplace_back(
        "the start of its compressed data is missing, as in all but the first file of perf record -z "
        "--switch-output");
  if (is_broken_ && starts_frame) {
    zstd_.reset();
    is_broken_ = false;
  }
  if (!zstd_) zstd_.emplace();
  if (is_broken_) break_compressed_stream();
}

void StreamReader::decompress(Decompressor& zstd) {
  const bool is_sound = zstd.step(payload_, buffer_);
  frame_new_records();
  if (!is_sound) break_compressed_stream();
}

void StreamReader::frame_new_records() {
  const Cursor records({buffer_.data(), buffer_.size()}, context_.metadata.order);
  while (records.remaining() - framed_ >= record_header_size) {
    const Record record = Record::at(records, framed_);
    if (record.size < record_header_size || raw(record.type) == 0 || raw(record.type) > UINT16_MAX)
      return break_compressed_stream();
    if (!record.is_whole()) return;
    framed_ += record.size;
  }
}

void StreamReader::break_compressed_stream() {
  is_broken_ = true;
  buffer_.resize(framed_);
  lose(payload_record_.begin, payload_record_.end);
}

void StreamReader::skip_damage() {
  const uint64_t begin = source_->offset();
  refuse_second_recording(source_->peek(pipe_header_size), begin);
  for (size_t from = 1;; from = 0) {
    const Cursor window(source_->peek(2 * Framing::lookahead), context_.metadata.order);
    const size_t limit = std::min(window.remaining(), Framing::lookahead);
    const size_t found = Framing(context_.events, window).find_boundary(from, limit);
    source_->skip(found);
    if (found < limit || limit == 0) break;
  }
  lose(begin, source_->offset());
  if (zstd_) {
    is_broken_ = true;
    buffer_.resize(framed_);
  }
}

void StreamReader::lose(uint64_t begin, uint64_t end) { add_lost_range(lost_, {begin, end}); }

void StreamReader::finish() {
  has_ended_ = true;
  if (!lost_.empty()) damage_.push_back(describe_lost_bytes(name_, lost_));
  if (is_cut_off_)
    damage_.push_back(fmt::format("{} is cut off inside the compressed record at byte {}",
                                  name_.empty() ? "it" : name_, payload_record_.begin));
  const bool is_unfinished = buffer_.size() > framed_ || (zstd_ && zstd_->is_inside_block());
  if (!lost_.empty() || is_cut_off_ || !is_unfinished) return;
  // What does not fit in a full record, perf writes with its next data. After the last, it never does.
  if (payload_record_.end - payload_record_.begin > max_record_size - 2 * sizeof(uint64_t)) {
    warnings_.push_back(fmt::format(
        "perf record did not write the end of {} last compressed block, so a few records are lost",
        name_.empty() ? "its" : name_ + "'s"));
  } else {
    damage_.emplace_back("its compressed data ends inside a record");
  }
}

}  // namespace perfmill
