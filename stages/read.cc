#include "stages/read.h"

namespace perfmill {

ChunkReader::ChunkReader(Recording& recording, StageContext& context, uint32_t first_stream)
    : recording_(recording),
      context_(context),
      first_stream_(first_stream),
      is_sequential_(recording.streams.front().pipe || recording.metadata.has(Feature::compressed)) {
  for (const RecordStream& stream : recording.streams)
    if (stream.file) stream.file->will_read_all();
}

ChunkPtr ChunkReader::next() {
  if (has_ended_) return nullptr;
  ChunkPtr chunk = is_sequential_ ? next_sequential() : next_mapped();
  if (!chunk) {
    chunk = std::make_shared<Chunk>();
    chunk->stream = first_stream_;
    has_ended_ = chunk->is_last = chunk->is_framed = true;
  }
  chunk->ordinal = ordinal_++;
  return chunk;
}

uint64_t ChunkReader::bytes_read() const {
  uint64_t total = finished_bytes_ + offset_;
  for (const Sequential& each : open_) total += each.reader->bytes_read();
  return total;
}

ChunkPtr ChunkReader::next_mapped() {
  for (; stream_ < recording_.streams.size() && offset_ == recording_.streams[stream_].bytes.size();
       ++stream_)
    finished_bytes_ += std::exchange(offset_, 0);
  if (stream_ == recording_.streams.size()) return nullptr;

  const RecordStream& stream = recording_.streams[stream_];
  auto chunk = std::make_shared<Chunk>();
  chunk->stream = first_stream_ + static_cast<uint32_t>(stream_);
  chunk->stream_offset = static_cast<uint64_t>(stream.bytes.data() - stream.file->bytes().data());
  // A small file and the end of a large one get small chunks, to keep every thread busy. They are cut on
  // multiples of their size in the file, so that they share no pages.
  constexpr size_t smallest_chunk = size_t{256} << 10;
  const size_t share =
      std::min(stream.bytes.size() / 8, stream.bytes.size() - offset_) / context_.tuning.chunks_in_flight;
  const size_t step = std::min(context_.tuning.chunk_size, std::max(std::bit_floor(share), smallest_chunk));
  const size_t size = step - (chunk->stream_offset + offset_) % step;
  const size_t end = std::min(offset_ + size, stream.bytes.size());
  chunk->bytes = ChunkBytes(context_.pages, stream.bytes, std::exchange(offset_, end), end);
  return chunk;
}

ChunkPtr ChunkReader::next_sequential() {
  while (ready_.empty() && (!open_.empty() || stream_ < recording_.streams.size())) read_each_stream();
  if (ready_.empty()) return nullptr;
  ChunkPtr chunk = std::move(ready_.front());
  ready_.pop_front();
  return chunk;
}

// One stream can only be decompressed in order, but a directory's streams can be side by side.
void ChunkReader::read_each_stream() {
  for (; open_.size() < worker_count() && stream_ < recording_.streams.size(); ++stream_)
    open_.push_back({first_stream_ + static_cast<uint32_t>(stream_),
                     std::make_unique<StreamReader>(recording_.streams[stream_], context_)});
  std::vector<ChunkPtr> chunks(open_.size());
  for_each_index(open_.size(), 1, [&](size_t index) { chunks[index] = open_[index].reader->next(); });
  for (size_t index = 0; index < open_.size(); ++index) {
    chunks[index]->stream = open_[index].stream;
    ready_.push_back(std::move(chunks[index]));
    if (open_[index].reader->has_ended()) finished_bytes_ += open_[index].reader->bytes_read();
  }
  std::erase_if(open_, [](const Sequential& each) { return each.reader->has_ended(); });
}

}  // namespace perfmill
