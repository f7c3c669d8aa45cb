#include "stages/snapshot.h"

#include <sys/mman.h>
#include <ranges>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/base/this_machine.h"
#include "core/format/header.h"
#include "core/format/writer.h"
#include "core/symbols/elf_file.h"
#include "core/symbols/local_file.h"

namespace perfmill {
namespace {

std::vector<int32_t> numbered_entries(const Path& directory, std::error_code& error) {
  std::vector<int32_t> numbers;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error))
    if (const auto number = parse_number<int32_t>(base_name(entry->path().native())))
      numbers.push_back(*number);
  std::ranges::sort(numbers);
  return numbers;
}

// The status file escapes newlines and backslashes.
std::string unescaped(std::string_view name) {
  std::string plain;
  for (size_t index = 0; index < name.size(); ++index) {
    const bool is_escape = name[index] == '\\' && index + 1 < name.size();
    index += is_escape ? 1 : 0;
    plain += is_escape && name[index] == 'n' ? '\n' : name[index];
  }
  return plain;
}

// start-end permissions offset major:minor inode path
std::optional<MmapRecord> parse_map(std::string_view line, Pid pid) {
  const auto start = parse_number<uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_number<uint64_t>(take_until(line, ' '), 16);
  const std::string_view permissions = take_until(line, ' ');
  const auto offset = parse_number<uint64_t>(take_until(line, ' '), 16);
  const auto major = parse_number<uint32_t>(take_until(line, ':'), 16);
  const auto minor = parse_number<uint32_t>(take_until(line, ' '), 16);
  const auto inode = parse_number<uint64_t>(take_until(line, ' '));
  if (!start || !end || *end < *start || permissions.size() != 4 || !offset || !major || !minor || !inode)
    return std::nullopt;
  const std::string_view path = line.substr(std::min(line.find_first_not_of(' '), line.size()), PATH_MAX);
  return MmapRecord{.pid = pid,
                    .tid = main_thread_of(pid),
                    .start = Address{*start},
                    .length = *end - *start,
                    .offset = FileOffset{*offset},
                    .path = path.empty() || path.starts_with("[anon:") ? "//anon" : path,
                    .major = *major,
                    .minor = *minor,
                    .inode = *inode,
                    .protection = static_cast<uint32_t>((permissions[0] == 'r' ? PROT_READ : 0) |
                                                        (permissions[1] == 'w' ? PROT_WRITE : 0) |
                                                        (permissions[2] == 'x' ? PROT_EXEC : 0)),
                    .flags = permissions[3] == 's' ? uint32_t{MAP_SHARED} : uint32_t{MAP_PRIVATE}};
}

Metadata snapshot_metadata() {
  const utsname machine = this_machine();
  Metadata metadata{.events = {{.attr = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .sample_period = 1,
                                         .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID},
                                .name = "dummy"}},
                    .hostname = machine.nodename,
                    .os_release = machine.release,
                    .perf_version = std::string(snapshot_writer),
                    .arch = machine.machine};
  for (const Feature feature :
       {Feature::hostname, Feature::os_release, Feature::version, Feature::arch, Feature::event_description})
    metadata.features.set(raw(feature));
  return metadata;
}

struct ProcessRecords {
  Pid pid{};
  Pid parent{};
  std::string records;
  SnapshotCounts counts;
};

class ProcessReader {
 public:
  ProcessReader(const Path& proc, const Metadata& metadata, bool includes_data_maps)
      : proc_(proc), metadata_(metadata), includes_data_maps_(includes_data_maps) {}

  ProcessRecords read(Pid pid) {
    const std::string directory = proc_ / std::to_string(raw(pid));
    const std::string status = read_if_possible(directory + "/status").value_or("");
    const std::optional<std::string_view> name = status_field(status, "Name");
    const auto parent = parse_number<int32_t>(trim(status_field(status, "PPid").value_or("")));
    std::optional<std::string> maps = name && parent ? read_if_possible(directory + "/maps") : std::nullopt;
    if (!name || !parent || !maps) return {.pid = pid, .counts = {.skipped = 1}};
    std::error_code vanished;
    std::vector<int32_t> tids = numbered_entries(directory + "/task", vanished);
    std::erase(tids, raw(pid));
    // A main thread that has exited shows no maps, though the other threads go on.
    const bool has_leader_exited = maps->empty() && !tids.empty();
    if (has_leader_exited)
      maps = read_if_possible(fmt::format("{}/task/{}/maps", directory, tids.front())).value_or("");
    const std::string live_directory =
        has_leader_exited ? proc_ / std::to_string(tids.front()) : Path(directory);

    RecordWriter writer(metadata_);
    writer.fork({pid, main_thread_of(pid), Pid{*parent}, Tid{*parent}, true});
    writer.comm({pid, main_thread_of(pid), unescaped(name->substr(0, longest_name))});
    for (std::string_view lines = *maps; !lines.empty();)
      if (std::optional<MmapRecord> map = parse_map(take_until(lines, '\n'), pid)) {
        const bool is_code = (map->protection & PROT_EXEC) != 0;
        if (is_code && map->inode != 0) map->build_id = build_id_of(*map, live_directory);
        if (is_code || includes_data_maps_) writer.mmap(*map);
      }
    ProcessRecords process{pid, Pid{*parent}, std::move(writer.bytes()), {.processes = 1, .threads = 1}};
    add_threads(directory + "/task/", tids, process);
    return process;
  }

 private:
  using FileKey = std::tuple<uint32_t, uint32_t, uint64_t, std::string>;  // device, inode and path

  static constexpr size_t longest_name = 64;

  // Of the file that is mapped, whatever lies at its path by now or when the recording is read.
  Bytes build_id_of(const MmapRecord& map, const std::string& directory) {
    const FileKey key{map.major, map.minor, map.inode, map.path};
    std::unique_lock lock(mutex_);
    if (const auto known = build_ids_.find(key); known != build_ids_.end()) return known->second;
    lock.unlock();
    // Only root may use the first.
    std::shared_ptr<ElfFile> file = ElfFile::open(
        fmt::format("{}/map_files/{:x}-{:x}", directory, raw(map.start), raw(map.start) + map.length));
    const std::string path = fmt::format("{}/root{}", directory, map.path);
    if (!file && !LocalFile{.inode = map.inode, .recorded = INT64_MAX}.differs_from(path))
      file = ElfFile::open(path);
    if (!file) return {};
    lock.lock();
    return build_ids_.try_emplace(key, file->build_id().substr(0, max_build_id_size)).first->second;
  }

  // Every other thread's parent is the main thread, so the maps are written once.
  void add_threads(const std::string& directory, std::span<const int32_t> tids,
                   ProcessRecords& process) const {
    std::vector<std::optional<std::string>> names(tids.size());
    for_each_index(tids.size(), 64, [&](size_t index) {
      names[index] = thread_name(directory + std::to_string(tids[index]));
    });
    RecordWriter writer(metadata_);
    for (size_t index = 0; index < tids.size(); ++index) {
      const std::optional<std::string>& name = names[index];
      ++(name ? process.counts.threads : process.counts.skipped);
      if (!name) continue;
      writer.fork({process.pid, Tid{tids[index]}, process.pid, main_thread_of(process.pid), true});
      writer.comm({process.pid, Tid{tids[index]}, std::string_view(*name).substr(0, longest_name)});
    }
    process.records += writer.bytes();
  }

  // The kernel makes comm several times faster than status, which a copy of /proc may have alone.
  static std::optional<std::string> thread_name(const std::string& directory) {
    if (const auto comm = read_if_possible(directory + "/comm"); comm && comm->ends_with('\n'))
      return comm->substr(0, comm->size() - 1);
    const std::string status = read_if_possible(directory + "/status").value_or("");
    const std::optional<std::string_view> name = status_field(status, "Name");
    return name ? std::optional(unescaped(*name)) : std::nullopt;
  }

  const Path& proc_;
  const Metadata& metadata_;
  bool includes_data_maps_;
  std::mutex mutex_;
  std::map<FileKey, std::string> build_ids_;
};

}  // namespace

SnapshotCounts write_snapshot(const Path& proc, bool includes_data_maps, Output& out) {
  std::error_code error;
  const std::vector<int32_t> pids = numbered_entries(proc, error);
  if (error || pids.empty())
    fail("cannot read {}: {}", proc.native(), error ? error.message() : "it lists no process");
  const Metadata metadata = snapshot_metadata();
  ProcessReader reader(proc, metadata, includes_data_maps);
  std::vector<ProcessRecords> processes(pids.size());
  for_each_index(pids.size(), 1, [&](size_t index) { processes[index] = reader.read(Pid{pids[index]}); });

  // Parents first: once pids have wrapped around, a parent's may be the higher.
  std::string data;
  SnapshotCounts counts;
  std::vector<bool> is_placed(pids.size());
  for (size_t first = 0; first < pids.size(); ++first) {
    std::vector<size_t> line;
    for (size_t index = first; index < pids.size() && !is_placed[index];) {
      is_placed[line.emplace_back(index)] = true;
      const auto parent = std::ranges::lower_bound(pids, raw(processes[index].parent));
      index = parent != pids.end() && *parent == raw(processes[index].parent)
                  ? static_cast<size_t>(parent - pids.begin())
                  : pids.size();
    }
    for (const size_t index : std::views::reverse(line)) {
      const ProcessRecords& process = processes[index];
      data += process.records;
      counts = {counts.processes + process.counts.processes, counts.threads + process.counts.threads,
                counts.skipped + process.counts.skipped};
    }
  }
  if (counts.processes == 0) fail("cannot read any process in {}", proc.native());
  out.write(file_prologue(metadata, data.size()) + data + file_epilogue(metadata, data.size()));
  return counts;
}

}  // namespace perfmill
