#include "pipeline/cgroup_limits.h"

#include <algorithm>

#include "core/base/text.h"

namespace perfmill {
namespace {

// The directories of this process's cgroup and those above it.
std::vector<Path> own_cgroups(const Path& root, std::string_view controller) {
  const Path mount = root / "sys/fs/cgroup";
  const std::string memberships = read_if_possible(root / "proc/self/cgroup").value_or("");
  std::vector<Path> directories;
  for (std::string_view line : split(trim(memberships), "\n")) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (!controllers.empty() && !std::ranges::contains(split(controllers, ","), controller)) continue;
    directories.push_back(controllers.empty() ? mount : mount / controller);
    for (const Path& part : Path(line).relative_path()) directories.push_back(directories.back() / part);
  }
  return directories;
}

std::optional<uint64_t> number_in(const Path& path, size_t word = 0) {
  const std::string text = read_if_possible(path).value_or("");
  const std::vector<std::string_view> words = split(trim(text), " ");
  return word < words.size() ? parse_number<uint64_t>(words[word]) : std::nullopt;
}

}  // namespace

uint64_t cgroup_cpu_limit(const Path& root) {
  uint64_t cpus = UINT64_MAX;
  for (const Path& cgroup : own_cgroups(root, "cpu")) {
    const bool is_v2 = exists(cgroup / "cpu.max");
    const auto quota = number_in(cgroup / (is_v2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const auto period = is_v2 ? number_in(cgroup / "cpu.max", 1) : number_in(cgroup / "cpu.cfs_period_us");
    if (quota && period && *period > 0) cpus = std::min(cpus, (*quota + *period - 1) / *period);
  }
  return cpus;
}

uint64_t cgroup_memory_limit(const Path& root) {
  uint64_t bytes = UINT64_MAX;
  for (const Path& cgroup : own_cgroups(root, "memory"))
    for (const char* name : {"memory.max", "memory.limit_in_bytes"})
      bytes = std::min(bytes, number_in(cgroup / name).value_or(bytes));
  return bytes;
}

}  // namespace perfmill
