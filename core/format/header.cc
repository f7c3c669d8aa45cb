#include "core/format/header.h"

#include "core/base/error.h"
#include "core/format/features.h"
#include "core/format/tracepoints.h"

namespace perfmill {
namespace {

constexpr uint64_t section_size = 16;
constexpr uint64_t max_tracing_data = uint64_t{256} << 20;

std::endian order_of(Bytes start) {
  return Cursor(start, std::endian::little).word(0) == perf_magic ? std::endian::little : std::endian::big;
}

// The bytes that an (offset, size) pair names. Not ok() if they are not in the file.
Cursor read_section(Cursor& in, Bytes file) {
  Cursor rest(file, in.order());
  rest.skip(in.read<uint64_t>());
  const Cursor section = rest.take_cursor(in.read<uint64_t>());
  if (!in.ok()) rest.skip(UINT64_MAX);
  return rest.ok() ? section : rest;
}

RecordedEvent make_event(const Attr& attr, const Cursor& ids) {
  RecordedEvent event{.attr = attr};
  for (size_t index = 0; index < ids.word_count(); ++index) event.ids.push_back(ids.word(index));
  return event;
}

void read_attrs(Cursor attrs, uint64_t entry_size, Bytes file, Metadata& metadata) {
  if (!attrs.ok() || entry_size < PERF_ATTR_SIZE_VER0 + section_size)
    fail("its list of events is cut off or broken");
  uint64_t id_bytes = 0;
  while (attrs.remaining() >= entry_size) {
    const Attr attr = Attr::parse(attrs.take_cursor(entry_size - section_size));
    const Cursor ids = read_section(attrs, file);
    id_bytes += ids.remaining();
    if (!ids.ok() || id_bytes > file.size()) fail("its list of event ids is cut off or broken");
    metadata.events.push_back(make_event(attr, ids));
  }
}

// The mask is an array of the writer's `long`, whose size shows only on a big-endian writer.
std::bitset<256> read_feature_mask(const Cursor& in) {
  const auto read_as = [&]<class Word>(Word /*type*/) {
    std::bitset<256> mask;
    constexpr size_t word_bits = 8 * sizeof(Word);
    for (size_t bit = 0; bit < mask.size(); ++bit)
      mask[bit] = (in.peek<Word>(bit / word_bits * sizeof(Word)) >> bit % word_bits & 1) != 0;
    return mask;
  };
  const std::bitset<256> narrow = read_as(uint32_t{});
  return narrow[raw(Feature::hostname)] ? narrow : read_as(uint64_t{});
}

void note_broken_feature(uint64_t feature, Metadata& metadata) {
  metadata.damage.push_back(fmt::format("feature section {} is broken", feature));
}

// Leaves out the features that records have given.
void read_feature_table(Bytes file, const std::bitset<256>& listed, Metadata& metadata) {
  const bool is_from_pipe = metadata.features.any();
  Cursor table(file.substr(metadata.data_offset + metadata.data_size), metadata.order);
  size_t missing = 0;
  size_t end = 0;
  for (size_t bit = 0; bit < listed.size(); ++bit) {
    if (!listed[bit]) continue;
    const Cursor body = read_section(table, file);
    if (body.ok()) {
      end = std::max(end, static_cast<size_t>(body.rest().data() - file.data()) + body.remaining());
      if (metadata.features[bit] || read_feature(static_cast<Feature>(bit), body, metadata)) continue;
      // perf inject 6.12 writes over the build ids of a pipe, which are among its records too.
      if (!is_from_pipe || bit != raw(Feature::build_id)) note_broken_feature(bit, metadata);
    } else {
      ++missing;
    }
  }
  if (end > 0) refuse_second_recording(file.substr(end), end);
  if (missing > 0)
    metadata.damage.push_back(fmt::format(
        "it ends before {} of its feature sections, so event names or build ids may be missing", missing));
}

void name_events(Metadata& metadata) {
  std::optional<Tracepoints> tracepoints;
  for (RecordedEvent& event : metadata.events) {
    if (event.name.empty() && event.attr.type == PERF_TYPE_TRACEPOINT) {
      if (!tracepoints) tracepoints.emplace(metadata);
      event.name = tracepoints->name(event.attr.config);
    }
    if (event.name.empty()) event.name = event.attr.generic_name();
  }
}

// Returns false at the first record that belongs to the data.
bool read_opening_record(ByteSource& source, Metadata& metadata) {
  const size_t size = Record::at(Cursor(source.peek(record_header_size), metadata.order), 0).size;
  Record record = Record::at(Cursor(source.peek(size), metadata.order), 0);
  if (!record.is_whole()) return false;
  const uint64_t payload_size = record.payload_size();
  switch (record.type) {
    case RecordType::attr: {
      const Attr attr = Attr::parse(record.body);
      record.body.skip(attr.size);
      if (metadata.is_pipe) metadata.events.push_back(make_event(attr, record.body));
      break;
    }
    case RecordType::feature:
      if (const auto feature = record.body.read<uint64_t>();
          feature < metadata.features.size() &&
          !read_feature(static_cast<Feature>(feature), record.body, metadata))
        note_broken_feature(feature, metadata);
      break;
    case RecordType::event_update: metadata.update_event(record.body); break;
    case RecordType::build_id: metadata.build_ids.push_back(BuildIdRecord::parse(record, record.body)); break;
    case RecordType::event_type: break;
    // perf inject --itrace declares its own events after these.
    case RecordType::time_conv:
    case RecordType::id_index:
    case RecordType::auxtrace_info:
      if (!metadata.is_pipe) return false;
      break;
    case RecordType::tracing_data:
      if (payload_size > max_tracing_data)
        fail("its tracepoint formats are larger than {} bytes", max_tracing_data);
      metadata.tracing_data = source.peek(size + payload_size).substr(size, payload_size);
      if (metadata.is_pipe && metadata.tracing_data.size() < payload_size)
        metadata.damage.emplace_back("it is cut off inside its tracepoint formats");
      break;
    default: return false;
  }
  if (metadata.is_pipe) ++metadata.preamble_records[record.type];
  source.skip(size + payload_size);
  return true;
}

// A pipe from perf stat has no features, but its set-up follows the maps of its threads and CPUs.
bool starts_with_stat_config(ByteSource& source, std::endian order) {
  size_t offset = 0;
  for (const RecordType expected : {RecordType::thread_map, RecordType::cpu_map, RecordType::stat_config}) {
    const Cursor start(source.peek(offset + record_header_size), order);
    if (start.remaining() < offset + record_header_size || Record::at(start, offset).type != expected)
      return false;
    offset += Record::at(start, offset).size;
  }
  return true;
}

}  // namespace

bool is_recording(Bytes start) { return Cursor(start, order_of(start)).word(0) == perf_magic; }

bool is_pipe_recording(Bytes start) {
  return is_recording(start) && Cursor(start, order_of(start)).word(1) == pipe_header_size;
}

void refuse_second_recording(Bytes rest, uint64_t offset) {
  if (is_recording(rest)) fail("another recording starts at byte {}; give each in a file of its own", offset);
}

Metadata read_file_header(Bytes file) {
  Metadata metadata;
  metadata.order = order_of(file);
  Cursor in(file, metadata.order);
  in.skip(2 * sizeof(uint64_t));
  const auto attr_entry_size = in.read<uint64_t>();
  const Cursor attrs = read_section(in, file);
  metadata.data_offset = in.read<uint64_t>();
  const auto data_size = in.read<uint64_t>();
  in.skip(section_size);
  const std::bitset<256> listed = read_feature_mask(in.take_cursor(32));
  if (!in.ok() || metadata.data_offset > file.size()) fail("it is cut off inside its header");
  read_attrs(attrs, attr_entry_size, file, metadata);

  const uint64_t present = file.size() - metadata.data_offset;
  metadata.data_size = data_size == 0 || data_size > present ? present : data_size;
  // Where perf inject has made a file of a pipe, the data starts as that did.
  for (ByteSource data(file.substr(metadata.data_offset, metadata.data_size));
       read_opening_record(data, metadata);) {
  }
  if (data_size == 0) {
    metadata.damage.emplace_back(
        "perf record was killed or is still running: event names and build ids are missing");
  } else if (data_size > present) {
    metadata.damage.push_back(
        fmt::format("it is cut off at byte {}: {} bytes of records and the build ids are missing",
                    file.size(), data_size - present));
  } else {
    read_feature_table(file, listed, metadata);
  }
  metadata.features |= listed;
  name_events(metadata);
  return metadata;
}

Metadata read_pipe_header(ByteSource& source) {
  Metadata metadata;
  metadata.is_pipe = true;
  metadata.order = order_of(source.peek(pipe_header_size));
  source.skip(pipe_header_size);
  while (read_opening_record(source, metadata)) {
  }
  if (const Record first = Record::at(Cursor(source.peek(record_header_size), metadata.order), 0);
      metadata.events.empty() && first.size >= record_header_size && first.from_kernel())
    fail(
        "its records come before its events, as when perf record --overwrite or --tail-synthesize writes a "
        "pipe; record to a file");
  if (starts_with_stat_config(source, metadata.order)) metadata.features.set(raw(Feature::stat));
  metadata.data_offset = source.offset();
  name_events(metadata);
  return metadata;
}

}  // namespace perfmill
