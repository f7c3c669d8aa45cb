// Preloaded into perfmill, it sends SIGKILL before change number KILL_AT to any directory. Files get
// their names only when they are complete, so these are all the states that a kill can leave.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

extern "C" int raise(int number);

namespace {

std::atomic<long> changes{0};

template <class... Args>
int pass_on(const char* name, Args... args) {
  constexpr int kill_signal = 9;
  const char* limit = std::getenv("KILL_AT");
  if (limit && changes++ == std::strtol(limit, nullptr, 10)) raise(kill_signal);
  return reinterpret_cast<int (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {
int rename(const char* from, const char* to) { return pass_on("rename", from, to); }
int remove(const char* path) { return pass_on("remove", path); }
int mkdir(const char* path, unsigned mode) { return pass_on("mkdir", path, mode); }
int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return pass_on("linkat", from_folder, from, to_folder, to, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
