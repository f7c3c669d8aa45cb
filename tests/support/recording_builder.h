// Builds recordings in code, with the product's own writer.
#pragma once

#include <string>
#include <vector>

#include "core/format/writer.h"

namespace perfmill::testing {

inline constexpr uint64_t basic_fields =
    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
inline constexpr uint64_t stack_fields = basic_fields | PERF_SAMPLE_CALLCHAIN;
inline constexpr uint64_t kernel_base = 0xffffffff81000000;

RecordedEvent event(const std::string& name, uint64_t sample_type = basic_fields,
                    std::vector<uint64_t> ids = {});

// An array of words as a Sample wants it. It must outlive the sample.
inline Cursor words(const std::vector<uint64_t>& values) {
  return Cursor({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(uint64_t)});
}

class RecordingBuilder {
 public:
  explicit RecordingBuilder(std::vector<RecordedEvent> events = {event("cycles")},
                            std::endian order = std::endian::native);
  RecordingBuilder(const RecordingBuilder&) = delete;
  RecordingBuilder& operator=(const RecordingBuilder&) = delete;

  Metadata metadata;
  RecordWriter records;

  void set(Feature feature) { metadata.features.set(raw(feature)); }

  // A thread's pid is its tid unless it is given.
  void comm(int tid, const std::string& name, uint64_t time = 0, int pid = 0);
  void exec(int pid, const std::string& name, uint64_t time);
  void fork(int pid, int tid, int parent_pid, int parent_tid, uint64_t time);
  void map(int pid, uint64_t start, uint64_t length, const std::string& path, uint64_t time = 0,
           uint64_t offset = 0);
  void kernel_map(uint64_t start = kernel_base, uint64_t length = 0x1000000,
                  const std::string& path = "[kernel.kallsyms]_text");
  void round() { records.finished_round(); }

  // The mode goes by the address.
  static Sample at(int tid, uint64_t time, uint64_t ip, uint64_t period = 1);
  void sample(int tid, uint64_t time, uint64_t ip, uint64_t period = 1, uint32_t event = 0) {
    records.sample(at(tid, time, ip, period), event);
  }
  // Innermost first. Markers are added where the mode changes.
  void stack(int tid, uint64_t time, const std::vector<uint64_t>& frames, uint64_t period = 1,
             uint32_t event = 0);

  std::string file();
  std::string pipe();
  // As `perf record -z` writes it: one zstd frame, cut into payloads of `payload_size` bytes.
  std::string compressed_file(size_t payload_size, RecordType type = RecordType::compressed);
  static std::string compress_records(const Metadata& metadata, Bytes records, size_t payload_size,
                                      RecordType type);
};

}  // namespace perfmill::testing
