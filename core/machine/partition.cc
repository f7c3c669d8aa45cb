#include "core/machine/partition.h"

#include <algorithm>

#include "core/base/timings.h"

namespace perfmill {
namespace {

enum class Access : uint8_t { read, write };

// Times the wait, in the rare case that there is one.
class Lock {
 public:
  Lock(tbb::rw_mutex& mutex, Access access) {
    if (lock_.try_acquire(mutex, access == Access::write)) return;
    const StageTimer waiting(StageTimer::current().timings, Stage::lock_wait);
    lock_.acquire(mutex, access == Access::write);
  }

 private:
  tbb::rw_mutex::scoped_lock lock_;
};

}  // namespace

bool Partition::view(Tid tid, Moment moment, ThreadView& view) const {
  const Lock lock(mutex_, Access::read);
  auto life = threads_.upper_bound({tid, moment});
  if (life != threads_.end() && life->first.first == tid) view.validity.end_by(life->first.second);
  if (life == threads_.begin()) return false;
  if ((--life)->first.first != tid) return false;

  view.thread = life->second;
  const auto& states = life->second->states;
  const auto* next = std::ranges::upper_bound(states, moment, {}, &ThreadState::since);
  if (next != states.end()) view.validity.end_by(next->since);
  view.state = *std::prev(next);
  view.validity.start_by(view.state.since);
  return true;
}

Thread& Partition::add(std::shared_ptr<Thread> thread) {
  const std::pair key(thread->life.tid, thread->birth());
  newest_[key.first] = thread.get();
  const Lock lock(mutex_, Access::write);
  return *(threads_[key] = std::move(thread));
}

void Partition::change(Thread& thread, const ThreadState& state) {
  const Lock lock(mutex_, Access::write);
  thread.states.push_back(state);
}

void Partition::forget(Tid tid, Moment birth) {
  std::shared_ptr<Thread> released_after_unlocking;
  const Lock lock(mutex_, Access::write);
  if (const auto life = threads_.find({tid, birth}); life != threads_.end()) {
    released_after_unlocking = std::move(life->second);
    threads_.erase(life);
  }
}

}  // namespace perfmill
