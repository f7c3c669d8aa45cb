#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>

namespace perfmill {

// Runs a function once. Threads that arrive meanwhile help with its parallel loops, but not with
// those of another Once inside it.
class Once {
 public:
  Once();
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;
  ~Once();

  void run(absl::FunctionRef<void()> function) {
    if (!done_.load(std::memory_order_acquire)) run_or_wait(function);
  }

  // True for the first to ask, which should then run() it. The others can do other work first.
  bool claim() {
    return !is_claimed_.load(std::memory_order_relaxed) &&
           !is_claimed_.exchange(true, std::memory_order_relaxed);
  }

 private:
  struct Flag;
  void run_or_wait(absl::FunctionRef<void()> function);

  std::atomic<bool> is_claimed_{false};
  std::atomic<bool> done_{false};
  std::unique_ptr<Flag> flag_;
};

// A value that is made on first use, by any thread.
template <class Value>
class Lazy {
 public:
  template <class Make>
  Value& get(const Make& make) {
    once_.run([&] { value_ = make(); });
    return *value_;
  }

  bool claim() { return once_.claim(); }

 private:
  Once once_;
  std::unique_ptr<Value> value_;
};

}  // namespace perfmill
