#include "pipeline/resources.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/file.h"
#include "core/base/text.h"

namespace perfmill {
namespace {

// The directories of this process's cgroup and those above it, in either version of cgroups.
std::vector<Path> own_cgroups(std::string_view controller) {
  const Path root = "/sys/fs/cgroup";
  const std::string memberships = read_if_possible("/proc/self/cgroup").value_or("");
  std::vector<Path> directories;
  for (std::string_view line : split(trim(memberships), "\n")) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (!controllers.empty() && !std::ranges::contains(split(controllers, ","), controller)) continue;
    directories.push_back(controllers.empty() ? root : root / controller);
    for (const Path& part : Path(line).relative_path()) directories.push_back(directories.back() / part);
  }
  return directories;
}

std::optional<uint64_t> number_in(const Path& path, size_t word = 0) {
  const std::string text = read_if_possible(path).value_or("");
  const std::vector<std::string_view> words = split(trim(text), " ");
  return word < words.size() ? parse_number<uint64_t>(words[word]) : std::nullopt;
}

// Does nothing on another CPU, or if no other is allowed. The thread may come back later.
void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace

size_t available_cpus() {
  auto cpus = static_cast<uint64_t>(tbb::info::default_concurrency());
  for (const Path& cgroup : own_cgroups("cpu")) {
    const bool is_v2 = exists(cgroup / "cpu.max");
    const auto quota = number_in(cgroup / (is_v2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const auto period = is_v2 ? number_in(cgroup / "cpu.max", 1) : number_in(cgroup / "cpu.cfs_period_us");
    if (quota && period && *period > 0) cpus = std::min(cpus, (*quota + *period - 1) / *period);
  }
  return std::max<uint64_t>(cpus, 1);
}

uint64_t available_memory() {
  auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const Path& cgroup : own_cgroups("memory"))
    for (const char* name : {"memory.max", "memory.limit_in_bytes"})
      bytes = std::min(bytes, number_in(cgroup / name).value_or(bytes));
  return bytes;
}

void with_jobs(size_t jobs, absl::FunctionRef<void()> work) {
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, jobs);
  tbb::task_arena arena(static_cast<int>(jobs));
  arena.execute([&] {
    // Linux often starts a thread on its parent's CPU while another CPU has only just gone idle, and takes up
    // to 10 ms to part them. So the first worker gets a turn at once, and moves itself.
    tbb::task_group moving;
    if (jobs > 1) {
      arena.enqueue(moving.defer([cpu = sched_getcpu()] { leave_cpu(cpu); }));
      sched_yield();
    }
    work();
    // Or the task could outlast oneTBB itself.
    moving.wait();
  });
}

}  // namespace perfmill
