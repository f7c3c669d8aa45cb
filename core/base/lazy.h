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

 private:
  struct Flag;
  void run_or_wait(absl::FunctionRef<void()> function);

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

 private:
  Once once_;
  std::unique_ptr<Value> value_;
};

}  // namespace perfmill
