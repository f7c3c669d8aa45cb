#include "core/base/timings.h"

#include <algorithm>
#include <ctime>
#include <functional>
#include <utility>

#include "core/base/ids.h"

namespace perfmill {
namespace {

Nanoseconds thread_cpu_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + Nanoseconds(now.tv_nsec);
}

template <class Better>
void keep_best(std::atomic<int64_t>& best, Nanoseconds candidate, Better better) {
  int64_t seen = best.load();
  while (better(candidate.count(), seen) && !best.compare_exchange_weak(seen, candidate.count())) {
  }
}

}  // namespace

Timings::Totals Timings::totals(Stage stage) const {
  const Counters& counters = stages_[raw(stage)];
  return {.wall = Nanoseconds(std::max<int64_t>(counters.last_end - counters.first_start, 0)),
          .cpu = Nanoseconds(counters.cpu),
          .serial = Nanoseconds(counters.serial),
          .longest = Nanoseconds(counters.longest)};
}

StageTimer*& StageTimer::innermost() {
  thread_local StageTimer* timer = nullptr;
  return timer;
}

StageTimer::Account StageTimer::current() { return innermost() ? innermost()->account_ : Account{}; }

StageTimer::StageTimer(Account account, Role role) : account_(account), role_(role) {
  if (!account_.timings) return;
  outer_ = std::exchange(innermost(), this);
  keep_best(account_.timings->stages_[raw(account_.stage)].first_start, account_.timings->elapsed(),
            std::less{});
  cpu_at_start_ = thread_cpu_time();
}

StageTimer::~StageTimer() {
  if (!account_.timings) return;
  const Nanoseconds spent = thread_cpu_time() - cpu_at_start_;
  innermost() = outer_;
  if (outer_) outer_->nested_ += spent;
  if (role_ == Role::waiting) return;

  Timings::Counters& counters = account_.timings->stages_[raw(account_.stage)];
  const Nanoseconds own = spent - nested_;
  keep_best(counters.last_end, account_.timings->elapsed(), std::greater{});
  counters.cpu += own.count();
  if (role_ == Role::task) counters.serial += own.count();
  // A load's loops have shares that cannot be split, such as one compressed section.
  if (role_ == Role::task || account_.stage == Stage::symbols)
    keep_best(counters.longest, own, std::greater{});
}

}  // namespace perfmill
