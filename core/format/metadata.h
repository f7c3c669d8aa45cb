// What a recording says about itself before its records: events, machine and build ids.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <bitset>
#include <map>
#include <string>
#include <vector>

#include "core/format/sample.h"
#include "core/format/side_band.h"

namespace perfmill {

enum class Feature : uint8_t {
  reserved = 0,
  tracing_data = 1,
  build_id = 2,
  hostname = 3,
  os_release = 4,
  version = 5,
  arch = 6,
  cpu_count = 7,
  cpu_description = 8,
  cpu_id = 9,
  total_memory = 10,
  command_line = 11,
  event_description = 12,
  cpu_topology = 13,
  numa_topology = 14,
  branch_stack = 15,
  pmu_mappings = 16,
  group_description = 17,
  stat = 19,
  sample_time = 21,
  directory = 24,
  compressed = 27,
  clock_data = 29,
};

struct RecordedEvent {
  Attr attr;
  std::vector<uint64_t> ids;
  std::string name;
  std::string unit;
  double scale = 1;
};

struct EventGroup {
  std::string name;
  uint32_t leader = 0;
  uint32_t size = 0;
};

// Where a CPU sits. -1 where the recording does not say.
struct CpuPlace {
  int32_t socket = -1;
  int32_t die = -1;
  int32_t core = -1;
  int32_t node = -1;

  auto operator<=>(const CpuPlace&) const = default;
};

// In the place of perf's version, in a file from `perfmill snapshot`.
inline constexpr std::string_view snapshot_writer = "perfmill snapshot";

struct Metadata {
  std::endian order = std::endian::native;
  bool is_pipe = false;
  uint64_t data_offset = 0;
  uint64_t data_size = 0;
  int64_t modified = 0;       // of the file, in nanoseconds since the epoch
  std::string kallsyms_path;  // of the copy that perf record --kcore keeps in the recording's directory

  std::vector<RecordedEvent> events;
  std::vector<EventGroup> groups;
  std::vector<BuildIdRecord> build_ids;
  std::bitset<256> features;

  std::string hostname, os_release, perf_version, arch, cpu_description, cpu_id;
  uint32_t cpus_available = 0;
  uint32_t cpus_online = 0;
  uint64_t memory_kilobytes = 0;
  std::vector<std::string> command_line;
  std::vector<CpuPlace> cpus;
  std::vector<std::pair<std::string, uint32_t>> pmus;
  Timestamp first_sample{};
  Timestamp last_sample{};
  int64_t wall_clock = 0;  // at the start, in nanoseconds since the epoch; only with `perf record -k`
  std::string tracing_data;

  std::map<RecordType, uint64_t> preamble_records;  // of a pipe, read with the header
  std::vector<std::string> damage;

  // The first events, for update_event(): perf stat has an update for every cgroup.
  struct {
    size_t size = 0;
    absl::flat_hash_map<uint64_t, size_t> by_id;
  } updatable;

  bool is_snapshot() const { return perf_version == snapshot_writer; }
  bool has(Feature feature) const { return features[raw(feature)]; }
  // When the recording was made, as nearly as is known.
  int64_t date() const { return wall_clock != 0 ? wall_clock : modified; }
  // Applies an EVENT_UPDATE record.
  void update_event(Cursor body);
};

// Finds the event that a record belongs to.
class EventIndex {
 public:
  static constexpr uint32_t unknown = UINT32_MAX;

  explicit EventIndex(const Metadata& metadata);

  const SampleLayout& layout(uint32_t event) const { return layouts_[event]; }
  size_t size() const { return layouts_.size(); }

  uint32_t of_id(uint64_t id) const {
    if (id - lowest_id_ < dense_ids_.size()) return dense_ids_[id - lowest_id_];
    return of_sparse_id(id);
  }
  uint32_t of_sample(const Record& record) const {
    return id_offset_ ? of_id(record.body.peek<uint64_t>(*id_offset_)) : 0;
  }
  // For another kernel record. One with an unknown id is still read, as the first event's.
  uint32_t of_trailer(const Record& record) const;

  // Whether records are replayed by time, and not in file order.
  bool is_timed() const { return is_timed_; }

 private:
  uint32_t of_sparse_id(uint64_t id) const;

  std::vector<SampleLayout> layouts_;
  std::optional<size_t> id_offset_;
  std::optional<size_t> trailer_id_offset_;
  uint64_t lowest_id_ = 0;
  std::vector<uint32_t> dense_ids_;  // the kernel numbers events consecutively
  absl::flat_hash_map<uint64_t, uint32_t> ids_;
  bool is_timed_ = false;
};

}  // namespace perfmill
