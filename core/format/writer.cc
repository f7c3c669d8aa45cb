#include "core/format/writer.h"

#include <sys/mman.h>

#include "core/base/error.h"
#include "core/format/features.h"
#include "core/format/header.h"

namespace perfmill {
namespace {

std::vector<Feature> features_of(const Metadata& metadata) {
  std::vector<Feature> features;
  for (size_t bit = 0; bit < metadata.features.size(); ++bit)
    if (metadata.features[bit]) features.push_back(static_cast<Feature>(bit));
  return features;
}

}  // namespace

RecordWriter::RecordWriter(const Metadata& metadata) : metadata_(metadata), out_(metadata.order) {
  for (const RecordedEvent& event : metadata.events) layouts_.emplace_back(event.attr);
}

uint64_t RecordWriter::first_id(uint32_t event) const {
  const std::vector<uint64_t>& ids = metadata_.events[event].ids;
  return ids.empty() ? 0 : ids.front();
}

void RecordWriter::record(RecordType type, uint16_t misc, Bytes body) {
  if (body.size() > max_record_size - record_header_size)
    fail("a record of {} bytes is too large", body.size());
  out_.put(type, misc, static_cast<uint16_t>(record_header_size + body.size())).put_bytes(body);
}

void RecordWriter::kernel_record(RecordType type, uint16_t misc, ByteWriter body, Tid tid, Timestamp time,
                                 uint32_t event) {
  layouts_[event].write_trailer(
      {.pid = Pid{raw(tid)}, .tid = tid, .time = time, .id = first_id(event), .cpu = 0}, body);
  record(type, misc, body.bytes);
}

void RecordWriter::sample(const Sample& sample, uint32_t event) {
  Sample identified = sample;
  if (identified.id == 0) identified.id = first_id(event);
  ByteWriter fields = body();
  layouts_[event].write(identified, fields);
  record(RecordType::sample, raw(sample.mode), fields.bytes);
}

void RecordWriter::mmap(const MmapRecord& map, Timestamp time) {
  ByteWriter fields = body();
  uint16_t misc = raw(map.mode) | ((map.protection & PROT_EXEC) != 0 ? 0 : misc_mmap_data);
  fields.put(map.pid, map.tid, map.start, map.length, map.offset);
  if (map.build_id.empty()) {
    fields.put(map.major, map.minor, map.inode, uint64_t{map.generation});
  } else {
    misc |= misc_mmap_build_id;
    fields.put(static_cast<uint8_t>(map.build_id.size()), uint8_t{0}, uint16_t{0}).put_bytes(map.build_id);
    fields.bytes.append(max_build_id_size - map.build_id.size(), '\0');
  }
  kernel_record(RecordType::mmap2, misc, fields.put(map.protection, map.flags).put_text(map.path), map.tid,
                time);
}

void RecordWriter::comm(const CommRecord& comm, Timestamp time) {
  kernel_record(RecordType::comm, comm.is_exec ? misc_comm_exec : 0,
                body().put(comm.pid, comm.tid).put_text(comm.name), comm.tid, time);
}

void RecordWriter::task(RecordType type, const ForkRecord& task, Timestamp time) {
  kernel_record(type, task.is_synthesized ? misc_fork_synthesized : 0,
                body().put(task.pid, task.parent_pid, task.tid, task.parent_tid, time), task.tid, time);
}

void RecordWriter::fork(const ForkRecord& fork, Timestamp time) { task(RecordType::fork, fork, time); }
void RecordWriter::exit(const ForkRecord& exit, Timestamp time) { task(RecordType::exit, exit, time); }

std::string file_prologue(const Metadata& metadata, uint64_t data_size) {
  ByteWriter ids(metadata.order);
  ByteWriter attrs(metadata.order);
  for (const RecordedEvent& event : metadata.events) {
    event.attr.write(attrs);
    attrs.put(uint64_t{file_header_size + ids.bytes.size()}, uint64_t{event.ids.size() * sizeof(uint64_t)});
    for (const uint64_t id : event.ids) ids.put(id);
  }
  const uint64_t attrs_offset = file_header_size + ids.bytes.size();
  const uint64_t attrs_size = attrs.bytes.size();
  ByteWriter out(metadata.order);
  out.put(perf_magic, file_header_size, uint64_t{attrs_size / metadata.events.size()}, attrs_offset,
          attrs_size, attrs_offset + attrs_size, data_size, uint64_t{0}, uint64_t{0});
  for (size_t bit = 0; bit < metadata.features.size(); bit += 64)
    out.put(uint64_t{(metadata.features >> bit & std::bitset<256>(UINT64_MAX)).to_ullong()});
  return std::move(out.put_bytes(ids.bytes).put_bytes(attrs.bytes).bytes);
}

std::string file_epilogue(const Metadata& metadata, uint64_t data_size) {
  const uint64_t start = file_prologue(metadata, 0).size() + data_size + 16 * metadata.features.count();
  ByteWriter table(metadata.order);
  std::string sections;
  for (const Feature feature : features_of(metadata)) {
    const std::string section = write_feature(feature, metadata);
    table.put(uint64_t{start + sections.size()}, uint64_t{section.size()});
    sections += section;
  }
  return table.bytes + sections;
}

std::string pipe_prologue(const Metadata& metadata) {
  RecordWriter records(metadata);
  for (const RecordedEvent& event : metadata.events) {
    ByteWriter body = records.body();
    event.attr.write(body);
    for (const uint64_t id : event.ids) body.put(id);
    records.record(RecordType::attr, 0, body.bytes);
  }
  for (const Feature feature : features_of(metadata))
    records.record(
        RecordType::feature, 0,
        records.body().put(uint64_t{raw(feature)}).put_bytes(write_feature(feature, metadata)).bytes);
  return records.body().put(perf_magic, pipe_header_size).bytes + records.bytes();
}

}  // namespace perfmill
