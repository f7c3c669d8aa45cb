#include "core/format/features.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

// The features that are one string.
struct TextFeature {
  Feature feature;
  std::string Metadata::* member;
};
constexpr auto text_features =
    std::to_array<TextFeature>({{Feature::hostname, &Metadata::hostname},
                                {Feature::os_release, &Metadata::os_release},
                                {Feature::version, &Metadata::perf_version},
                                {Feature::arch, &Metadata::arch},
                                {Feature::cpu_description, &Metadata::cpu_description},
                                {Feature::cpu_id, &Metadata::cpu_id}});

// Stops at the end of the section, so a wild count costs nothing.
template <class ReadItem>
void read_list(Cursor& in, const ReadItem& read_item) {
  const auto count = in.read<uint32_t>();
  for (uint32_t index = 0; index < count && in.ok(); ++index) read_item(index);
}

void read_build_ids(Cursor& in, Metadata& metadata) {
  while (in.remaining() > 0) {
    Record record = Record::at(in, 0);
    BuildIdRecord entry = BuildIdRecord::parse(record, record.body);
    in.skip(record.body.ok() ? record.size : UINT64_MAX);
    if (in.ok()) metadata.build_ids.push_back(std::move(entry));
  }
}

void read_event_names(Cursor& in, Metadata& metadata) {
  const auto attr_size = in.peek<uint32_t>(4);
  read_list(in, [&](uint32_t index) {
    in.skip((index == 0 ? sizeof attr_size : 0) + attr_size);
    const auto id_count = in.read<uint32_t>();
    const std::string_view name = in.read_string();
    const Cursor ids = in.take_array(id_count, sizeof(uint64_t));
    if (!in.ok() || index >= metadata.events.size()) return;
    RecordedEvent& event = metadata.events[index];
    event.name = name;
    if (event.ids.empty())
      for (size_t id = 0; id < id_count; ++id) event.ids.push_back(ids.word(id));
  });
}

void read_cpu_topology(Cursor& in, Metadata& metadata) {
  const auto skip_list = [&] { read_list(in, [&](uint32_t) { in.read_string(); }); };
  skip_list();
  skip_list();
  // Sections are padded, and old ones end here or before the dies.
  if (in.remaining() < 2 * sizeof(uint32_t) * metadata.cpus.size()) return;
  for (CpuPlace& cpu : metadata.cpus) {
    cpu.core = in.read<int32_t>();
    cpu.socket = in.read<int32_t>();
  }
  if (in.remaining() <= sizeof(uint32_t) * (metadata.cpus.size() + 1)) return;
  skip_list();
  for (CpuPlace& cpu : metadata.cpus) cpu.die = in.read<int32_t>();
}

void read_numa_topology(Cursor& in, Metadata& metadata) {
  read_list(in, [&](uint32_t) {
    const auto node = in.read<int32_t>();
    in.skip(2 * sizeof(uint64_t));
    for (const int32_t cpu : parse_cpu_list(in.read_string()).value_or(std::vector<int32_t>{}))
      if (static_cast<size_t>(cpu) < metadata.cpus.size())
        metadata.cpus[static_cast<size_t>(cpu)].node = node;
  });
}

void read_groups(Cursor& in, Metadata& metadata) {
  read_list(in, [&](uint32_t) {
    EventGroup group{std::string(in.read_string()), in.read<uint32_t>(), in.read<uint32_t>()};
    if (in.ok() && uint64_t{group.leader} + group.size <= metadata.events.size())
      metadata.groups.push_back(std::move(group));
  });
}

void write_build_ids(const Metadata& metadata, ByteWriter& out) {
  for (const BuildIdRecord& entry : metadata.build_ids) {
    std::string field = entry.build_id;
    field.resize(24);
    field[max_build_id_size] = static_cast<char>(entry.build_id.size());
    const std::string body =
        ByteWriter(metadata.order).put(entry.machine).put_bytes(field).put_text(entry.path).bytes;
    out.put(RecordType::build_id, static_cast<uint16_t>(raw(entry.mode) | misc_build_id_size),
            static_cast<uint16_t>(record_header_size + body.size()))
        .put_bytes(body);
  }
}

void write_event_names(const Metadata& metadata, ByteWriter& out) {
  out.put(static_cast<uint32_t>(metadata.events.size()), metadata.events.front().attr.size);
  for (const RecordedEvent& event : metadata.events) {
    event.attr.write(out);
    out.put(static_cast<uint32_t>(event.ids.size())).put_string(event.name);
    for (const uint64_t id : event.ids) out.put(id);
  }
}

void write_cpu_topology(const Metadata& metadata, ByteWriter& out) {
  const std::string all = fmt::format("0-{}", metadata.cpus.size() - 1);
  out.put(uint32_t{1}).put_string(all).put(uint32_t{1}).put_string(all);
  for (const CpuPlace& cpu : metadata.cpus) out.put(cpu.core, cpu.socket);
  out.put(uint32_t{1}).put_string(all);
  for (const CpuPlace& cpu : metadata.cpus) out.put(cpu.die);
}

void write_numa_topology(const Metadata& metadata, ByteWriter& out) {
  std::map<int32_t, std::vector<size_t>> nodes;
  for (size_t cpu = 0; cpu < metadata.cpus.size(); ++cpu) nodes[metadata.cpus[cpu].node].push_back(cpu);
  out.put(static_cast<uint32_t>(nodes.size()));
  for (const auto& [node, cpus] : nodes)
    out.put(node, uint64_t{0}, uint64_t{0}).put_string(fmt::to_string(fmt::join(cpus, ",")));
}

}  // namespace

bool read_feature(Feature feature, Cursor body, Metadata& metadata) {
  metadata.features.set(raw(feature));
  for (const TextFeature& text : text_features)
    if (text.feature == feature) metadata.*text.member = body.read_string();
  switch (feature) {
    case Feature::tracing_data: metadata.tracing_data = body.rest(); break;
    case Feature::build_id: read_build_ids(body, metadata); break;
    case Feature::cpu_count:
      metadata.cpus_available = body.read<uint32_t>();
      metadata.cpus_online = body.read<uint32_t>();
      metadata.cpus.resize(std::min(metadata.cpus_available, max_cpus));
      break;
    case Feature::total_memory: metadata.memory_kilobytes = body.read<uint64_t>(); break;
    case Feature::command_line:
      read_list(body, [&](uint32_t) { metadata.command_line.emplace_back(body.read_string()); });
      break;
    case Feature::event_description: read_event_names(body, metadata); break;
    case Feature::cpu_topology: read_cpu_topology(body, metadata); break;
    case Feature::numa_topology: read_numa_topology(body, metadata); break;
    case Feature::pmu_mappings:
      read_list(body, [&](uint32_t) {
        const auto type = body.read<uint32_t>();
        metadata.pmus.emplace_back(body.read_string(), type);
      });
      break;
    case Feature::group_description: read_groups(body, metadata); break;
    case Feature::sample_time:
      metadata.first_sample = body.read<Timestamp>();
      metadata.last_sample = body.read<Timestamp>();
      break;
    case Feature::clock_data: metadata.wall_clock = body.peek<int64_t>(8); break;
    default: break;
  }
  return body.ok();
}

std::string write_feature(Feature feature, const Metadata& metadata) {
  ByteWriter out(metadata.order);
  for (const TextFeature& text : text_features)
    if (text.feature == feature) out.put_string(metadata.*text.member);
  switch (feature) {
    case Feature::tracing_data: out.put_bytes(metadata.tracing_data); break;
    case Feature::build_id: write_build_ids(metadata, out); break;
    case Feature::cpu_count: out.put(metadata.cpus_available, metadata.cpus_online); break;
    case Feature::command_line:
      out.put(static_cast<uint32_t>(metadata.command_line.size()));
      for (const std::string& word : metadata.command_line) out.put_string(word);
      break;
    case Feature::event_description: write_event_names(metadata, out); break;
    case Feature::cpu_topology: write_cpu_topology(metadata, out); break;
    case Feature::numa_topology: write_numa_topology(metadata, out); break;
    case Feature::group_description:
      out.put(static_cast<uint32_t>(metadata.groups.size()));
      for (const EventGroup& group : metadata.groups)
        out.put_string(group.name).put(group.leader, group.size);
      break;
    case Feature::sample_time: out.put(metadata.first_sample, metadata.last_sample); break;
    case Feature::directory: out.put(uint64_t{1}); break;
    // Version, codec, level, ratio and the size of perf's buffer for one payload.
    case Feature::compressed: out.put(0U, 1U, 1U, 1U, 1U << 24); break;
    default: break;
  }
  return std::move(out.bytes);
}

}  // namespace perfmill
