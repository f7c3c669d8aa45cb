#include "tests/support/recording_builder.h"

#include <zstd.h>

#include <memory>

#include "core/format/event_name.h"

namespace perfmill::testing {
namespace {

Metadata basic_metadata(std::vector<RecordedEvent> events, std::endian order) {
  Metadata metadata{.order = order,
                    .events = std::move(events),
                    .hostname = "elsewhere",
                    .os_release = "1.0",
                    .perf_version = "6.12",
                    .arch = "x86_64"};
  for (const Feature feature :
       {Feature::hostname, Feature::os_release, Feature::version, Feature::arch, Feature::event_description})
    metadata.features.set(raw(feature));
  return metadata;
}

}  // namespace

RecordedEvent event(const std::string& name, uint64_t sample_type, std::vector<uint64_t> ids) {
  RecordedEvent made{.attr = attr_from_name(name), .ids = std::move(ids), .name = name};
  made.attr.sample_type = sample_type | (made.ids.empty() ? 0 : PERF_SAMPLE_IDENTIFIER);
  made.attr.sample_period = 1;
  made.attr.set(AttrFlag::sample_id_all);
  return made;
}

RecordingBuilder::RecordingBuilder(std::vector<RecordedEvent> events, std::endian order)
    : metadata(basic_metadata(std::move(events), order)), records(metadata) {}

void RecordingBuilder::comm(int tid, const std::string& name, uint64_t time, int pid) {
  records.comm({Pid{pid != 0 ? pid : tid}, Tid{tid}, name}, Timestamp{time});
}

void RecordingBuilder::exec(int pid, const std::string& name, uint64_t time) {
  records.comm({Pid{pid}, Tid{pid}, name, true}, Timestamp{time});
}

void RecordingBuilder::fork(int pid, int tid, int parent_pid, int parent_tid, uint64_t time) {
  records.fork({Pid{pid}, Tid{tid}, Pid{parent_pid}, Tid{parent_tid}}, Timestamp{time});
}

void RecordingBuilder::map(int pid, uint64_t start, uint64_t length, const std::string& path, uint64_t time,
                           uint64_t offset) {
  records.mmap({.pid = Pid{pid},
                .tid = Tid{pid},
                .start = Address{start},
                .length = length,
                .offset = FileOffset{offset},
                .path = path},
               Timestamp{time});
}

void RecordingBuilder::kernel_map(uint64_t start, uint64_t length, const std::string& path) {
  records.mmap({.mode = CpuMode::kernel,
                .pid = Pid{-1},
                .start = Address{start},
                .length = length,
                .offset = FileOffset{path.starts_with('[') ? start : 0},
                .path = path});
}

Sample RecordingBuilder::at(int tid, uint64_t time, uint64_t ip, uint64_t period) {
  return {.mode = ip >> 63 != 0 ? CpuMode::kernel : CpuMode::user,
          .ip = Address{ip},
          .pid = Pid{tid},
          .tid = Tid{tid},
          .time = Timestamp{time},
          .cpu = 0,
          .period = period};
}

void RecordingBuilder::stack(int tid, uint64_t time, const std::vector<uint64_t>& frames, uint64_t period,
                             uint32_t event) {
  std::vector<uint64_t> chain;
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    if (depth == 0 || (frames[depth] ^ frames[depth - 1]) >> 63 != 0)
      chain.push_back(frames[depth] >> 63 != 0 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
    chain.push_back(frames[depth]);
  }
  Sample sample = at(tid, time, frames.front(), period);
  sample.callchain = words(chain);
  records.sample(sample, event);
}

std::string RecordingBuilder::file() {
  const std::string& data = records.bytes();
  return file_prologue(metadata, data.size()) + data + file_epilogue(metadata, data.size());
}

std::string RecordingBuilder::pipe() { return pipe_prologue(metadata) + records.bytes(); }

std::string RecordingBuilder::compress_records(const Metadata& metadata, Bytes records, size_t payload_size,
                                               RecordType type) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  RecordWriter out(metadata);
  const auto flush = [&](Bytes pending) {
    for (; !pending.empty(); pending.remove_prefix(std::min(payload_size, pending.size()))) {
      std::string payload(ZSTD_compressBound(payload_size) + 64, '\0');
      ZSTD_inBuffer input{pending.data(), std::min(payload_size, pending.size()), 0};
      ZSTD_outBuffer output{payload.data(), payload.size(), 0};
      ZSTD_compressStream2(context.get(), &output, &input, ZSTD_e_flush);
      payload.resize(output.pos);
      if (type == RecordType::compressed2)
        payload = out.body().put(uint64_t{payload.size()}).put_bytes(payload).bytes +
                  std::string(-payload.size() % 8, '\0');
      out.record(type, 0, payload);
    }
  };
  // Round markers stay outside.
  size_t start = 0;
  for (size_t offset = 0; offset < records.size();) {
    const Record record = Record::at(Cursor(records, metadata.order), offset);
    offset += record.size;
    if (record.type != RecordType::finished_round) continue;
    flush(records.substr(start, offset - record.size - start));
    out.finished_round();
    start = offset;
  }
  flush(records.substr(start));
  return std::move(out.bytes());
}

std::string RecordingBuilder::compressed_file(size_t payload_size, RecordType type) {
  Metadata compressed = metadata;
  compressed.features.set(raw(Feature::compressed));
  const std::string data = compress_records(metadata, records.bytes(), payload_size, type);
  return file_prologue(compressed, data.size()) + data + file_epilogue(compressed, data.size());
}

}  // namespace perfmill::testing
