#include "core/symbols/live_processes.h"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <set>

#include "core/base/text.h"

namespace perfmill {
namespace {

using std::chrono::nanoseconds;

Path folder_of(Pid pid) { return fmt::format("/proc/{}", raw(pid)); }

Path path_in_root_of(Pid pid, const Path& path) { return folder_of(pid) / "root" / path.relative_path(); }

std::optional<uint64_t> inode_of(const Path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status.st_ino) : std::nullopt;
}

std::optional<nanoseconds> start_of(Pid pid) {
  constexpr size_t start_time_after_name = 20;
  const std::string status = read_if_possible(folder_of(pid) / "stat").value_or("");
  const std::vector<std::string_view> fields =
      split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  const auto ticks = fields.size() > start_time_after_name
                         ? parse_number<int64_t>(fields[start_time_after_name])
                         : std::nullopt;
  timespec uptime{};
  if (!ticks || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0) return std::nullopt;
  return std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(uptime.tv_sec) -
         nanoseconds(uptime.tv_nsec) + *ticks * (nanoseconds(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK));
}

// One that started after the recording only has the same number.
std::optional<nanoseconds> start_of_recorded(Pid pid, int64_t recorded) {
  const std::optional<nanoseconds> start = start_of(pid);
  return start <= nanoseconds(recorded) ? start : std::nullopt;
}

}  // namespace

std::vector<Path> container_roots() {
  // A chroot has no namespace of its own.
  const auto identity = [](const Path& process) {
    return std::pair(inode_of(process / "ns/mnt"), inode_of(process / "root"));
  };
  std::set seen{identity("/proc/self"), {}};
  std::vector<Path> roots;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored))
    if (seen.insert(identity(entry)).second) roots.push_back(entry.path() / "root");
  return roots;
}

Path unchanged_file_of(Pid pid, const Path& path, int64_t recorded) {
  constexpr std::chrono::milliseconds clock_tick(10);
  const Path inside = path_in_root_of(pid, path);
  struct stat status{};
  if (stat(inside.c_str(), &status) != 0) return {};
  const std::optional<nanoseconds> start = start_of_recorded(pid, recorded);
  // cp -p puts the time of writing back, but not this one. perf record moves it too, as it links the file
  // into its cache.
  const nanoseconds changed =
      std::chrono::seconds(status.st_ctim.tv_sec) + nanoseconds(status.st_ctim.tv_nsec);
  const bool is_unchanged = start && nanoseconds(modification_time(status)) <= *start + clock_tick &&
                            changed <= (status.st_nlink > 1 ? nanoseconds(recorded) : *start) + clock_tick;
  return is_unchanged ? inside : Path();
}

Path live_jit_map(Pid pid, int64_t recorded) {
  if (!inode_of(folder_of(pid) / "root") || !start_of_recorded(pid, recorded)) return {};
  const std::string status = read_if_possible(folder_of(pid) / "status").value_or("");
  const std::string_view pids = status_field(status, "NSpid").value_or("");
  const auto own_pid = parse_number<int32_t>(pids.substr(pids.rfind('\t') + 1));
  const Path inside = path_in_root_of(pid, fmt::format("/tmp/perf-{}.map", own_pid.value_or(raw(pid))));
  return inode_of(inside) && inode_of(inside) != inode_of(fmt::format("/tmp/perf-{}.map", raw(pid))) ? inside
                                                                                                     : Path();
}

}  // namespace perfmill
