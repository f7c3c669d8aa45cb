// Where a run's time goes, and how much of it more cores could not shorten.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace perfmill {

enum class Stage : uint8_t { open, read, decode, track, shard, symbols, merge, view, lock_wait };
inline constexpr size_t stage_count = 9;

using Nanoseconds = std::chrono::nanoseconds;

class Timings {
 public:
  struct Totals {
    Nanoseconds wall;     // from the stage's first start to its last end
    Nanoseconds cpu;      // summed over threads
    Nanoseconds serial;   // spent in the stage's own tasks, outside any parallel loop
    Nanoseconds longest;  // the most that one task spent outside parallel loops
  };

  Totals totals(Stage stage) const;
  Nanoseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  friend class StageTimer;

  struct Counters {
    std::atomic<int64_t> first_start{INT64_MAX};
    std::atomic<int64_t> last_end{0};
    std::atomic<int64_t> cpu{0};
    std::atomic<int64_t> serial{0};
    std::atomic<int64_t> longest{0};
  };

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::array<Counters, stage_count> stages_;
};

// Charges this thread's CPU time to a stage while it lives, less what nested timers take.
// With no Timings it does nothing.
class StageTimer {
 public:
  enum class Role : uint8_t {
    task,       // a step of the stage
    loop_body,  // a share of a parallel loop, which more cores would shorten
    waiting,    // the wait for a parallel loop to end, which is no work
  };

  // What a nested timer inherits.
  struct Account {
    Timings* timings = nullptr;
    Stage stage = Stage::open;
  };

  explicit StageTimer(Account account, Role role = Role::task);
  StageTimer(Timings* timings, Stage stage) : StageTimer(Account{timings, stage}) {}
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;
  ~StageTimer();

  // The account of this thread's innermost timer.
  static Account current();

 private:
  static StageTimer*& innermost();

  Account account_;
  Role role_;
  StageTimer* outer_ = nullptr;
  Nanoseconds cpu_at_start_{};
  Nanoseconds nested_{};
};

}  // namespace perfmill
