// Writes recordings that perf can read.
#pragma once

#include "core/format/metadata.h"

namespace perfmill {

// Appends records for the events of `metadata`, in its byte order.
class RecordWriter {
 public:
  explicit RecordWriter(const Metadata& metadata);

  void sample(const Sample& sample, uint32_t event = 0);
  void mmap(const MmapRecord& map, Timestamp time = {});
  void comm(const CommRecord& comm, Timestamp time = {});
  void fork(const ForkRecord& fork, Timestamp time = {});
  void exit(const ForkRecord& exit, Timestamp time = {});
  void finished_round() { record(RecordType::finished_round, 0, {}); }

  // Any kernel record: `body` gets the trailer that `event` asks for.
  void kernel_record(RecordType type, uint16_t misc, ByteWriter body, Tid tid, Timestamp time,
                     uint32_t event = 0);
  void record(RecordType type, uint16_t misc, Bytes body);

  ByteWriter body() const { return ByteWriter(metadata_.order); }
  std::string& bytes() { return out_.bytes; }

 private:
  void task(RecordType type, const ForkRecord& task, Timestamp time);
  uint64_t first_id(uint32_t event) const;

  const Metadata& metadata_;
  std::vector<SampleLayout> layouts_;
  ByteWriter out_;
};

// What goes before and after `data_size` bytes of records. The first has a fixed size.
std::string file_prologue(const Metadata& metadata, uint64_t data_size);
std::string file_epilogue(const Metadata& metadata, uint64_t data_size);
std::string pipe_prologue(const Metadata& metadata);

}  // namespace perfmill
