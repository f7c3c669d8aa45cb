// What the machine lets this process use.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>

namespace perfmill {

// The CPUs that this process may use, by its affinity and its cgroup's quota.
size_t available_cpus();
// The memory that this process may use, by the machine's size and its cgroup's limit.
uint64_t available_memory();

// Runs `work` with `jobs` threads.
void with_jobs(size_t jobs, absl::FunctionRef<void()> work);

}  // namespace perfmill
