#include "pipeline/resources.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "pipeline/cgroup_limits.h"

namespace perfmill {
namespace {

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
  return std::clamp<uint64_t>(cgroup_cpu_limit("/"), 1, tbb::info::default_concurrency());
}

uint64_t available_memory() {
  return std::min<uint64_t>(cgroup_memory_limit("/"), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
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
