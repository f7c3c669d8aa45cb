#include "pipeline/cli/process_setup.h"

#include <mimalloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string_view>

#ifndef PERFMILL_SANITIZED
#include <mimalloc-new-delete.h>
#endif

namespace perfmill {
namespace {

// An --output file has no name until it is complete, or at worst a hidden one, so nothing is cleaned up.
[[noreturn]] void give_up(std::string_view message, std::string_view cause = "") {
  // Several threads may fail at once. The first speaks, and ends the others.
  static std::atomic_flag is_ending;
  while (is_ending.test_and_set()) pause();
  for (const std::string_view part : {std::string_view("perfmill: "), message, cause, std::string_view("\n")})
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  _exit(2);
}

// oneTBB's workers start one another, so nothing can catch a failure to start one.
[[noreturn]] void end_without_a_handler() {
  try {
    if (const std::exception_ptr failure = std::current_exception()) std::rethrow_exception(failure);
  } catch (const std::runtime_error& error) {
    give_up("out of memory or threads: ", error.what());
  } catch (const std::bad_alloc&) {
    give_up("out of memory");
  } catch (const std::exception& error) {
    give_up("internal error: ", error.what());
  }
  std::abort();
}

}  // namespace

void set_up_process() {
#ifndef PERFMILL_SANITIZED
  // Page faults on fresh memory are slow, so pages are large, and freed ones are kept for reuse.
  mi_option_set_default(mi_option_large_os_pages, 1);
#if MI_MALLOC_VERSION < 210
  mi_option_set_default(mi_option_eager_commit_delay, 0);
  mi_option_set_default(mi_option_allow_decommit, 0);
#else
  mi_option_set_default(mi_option_purge_delay, -1);
#endif
  // mimalloc's own `new` would abort, and a C library would take the failure for a missing symbol.
  mi_register_error(
      [](int error, void*) {
        if (error == ENOMEM) give_up("out of memory");
      },
      nullptr);
#endif
  std::set_terminate(end_without_a_handler);
  // These then fail as writes, which can be reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, [](int) { give_up("a file shrank, or its disk failed, while it was being read"); });
}

void prepare_for_crowding([[maybe_unused]] size_t busy_threads) {
#if !defined(PERFMILL_SANITIZED) && MI_MALLOC_VERSION < 210
  // The threads that come after those have little to do, so their heaps start without large pages.
  // mimalloc calls this before it takes more memory for a thread.
  static std::atomic<size_t> heaps_to_come;
  heaps_to_come = busy_threads;
  mi_register_deferred_free(
      [](bool, unsigned long long calls_in_this_thread, void*) {
        if (calls_in_this_thread == 1 && --heaps_to_come == 0) mi_option_set(mi_option_eager_commit_delay, 1);
      },
      nullptr);
#endif
  // A long time slice (Linux 6.12) lets a task end before the idle threads take their turns at spinning.
  // The kernel's header for this structure clashes with glibc's sched.h.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_nanoseconds, deadline, period;
  } scheduling{};
  if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0) return;
  scheduling.slice_nanoseconds = 100'000'000;
  syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

bool allocates_with_mimalloc() {
#ifdef PERFMILL_SANITIZED
  return false;
#else
  const auto from_new = std::make_unique<int>();
  const std::unique_ptr<void, void (*)(void*)> from_malloc(std::calloc(1, 1), std::free);
  return mi_is_in_heap_region(from_new.get()) && mi_is_in_heap_region(from_malloc.get());
#endif
}

}  // namespace perfmill
