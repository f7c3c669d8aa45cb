#include "core/machine/partition.h"

#include <algorithm>
#include <optional>

#include "core/base/prefetch.h"
#include "core/base/timings.h"

namespace perfmill {
namespace {

// Few enough that no reader waits long.
constexpr size_t changes_per_lock = 64;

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
  prefetch_lives(life);
  if (life == threads_.begin()) return false;
  if ((--life)->first.first != tid) return false;

  view.thread = life->second;
  view.revision = view.thread->revision.load(std::memory_order_relaxed);
  const auto& states = life->second->states;
  const auto* next = std::ranges::upper_bound(states, moment, {}, &ThreadState::since);
  if (next != states.end()) view.validity.end_by(next->since);
  view.state = *std::prev(next);
  view.validity.start_by(view.state.since);
  return true;
}

// Tids are given out in order, so the next lives are the next to be asked for. Each gets one step further
// along its pointers than the one after it.
void Partition::prefetch_lives(Lives::const_iterator next) const {
  constexpr size_t lives_per_step = 2;
  for (size_t ahead = 0; ahead < 3 * lives_per_step && next != threads_.end(); ++ahead, ++next) {
    const Thread* thread = next->second.get();
    if (ahead < lives_per_step) {
      thread->maps->prefetch_versions();
    } else if (ahead < 2 * lives_per_step) {
      prefetch_ends(thread->maps.get());
    } else {
      prefetch_ends(thread);
    }
  }
}

void Partition::change(Thread& thread, const ThreadState& state) {
  std::optional<Lock> lock;
  if (thread.is_published) {
    lock.emplace(mutex_, Access::write);
    ++thread.revision;
  }
  thread.states.push_back(state);
}

void Partition::publish(Timestamp oldest_wanted) {
  for (auto next = unpublished_.begin(); next != unpublished_.end();) {
    const Lock lock(mutex_, Access::write);
    for (size_t count = 0; count < changes_per_lock && next != unpublished_.end(); ++count)
      insert(std::move(*next++));
  }
  unpublished_.clear();
  forget_before(oldest_wanted);
}

size_t Partition::lives_to_publish(Timestamp oldest_wanted) const {
  const auto first_kept = std::ranges::lower_bound(replaced_, oldest_wanted, {}, &Replaced::death);
  return unpublished_.size() + static_cast<size_t>(first_kept - replaced_.begin());
}

void Partition::insert(std::shared_ptr<Thread> thread) {
  thread->is_published = true;
  const Birth birth(thread->life.tid, thread->birth());
  const auto life = threads_.insert_or_assign(birth, std::move(thread)).first;
  if (life == threads_.begin()) return;
  const auto& [earlier_birth, earlier] = *std::prev(life);
  if (earlier_birth.first != birth.first) return;
  ++earlier->revision;
  replaced_.push_back({earlier_birth, birth.second.time});
}

void Partition::forget_before(Timestamp time) {
  const auto has_more = [&] { return !replaced_.empty() && replaced_.front().death < time; };
  while (has_more()) {
    std::vector<Lives::node_type> freed_after_unlocking;
    const Lock lock(mutex_, Access::write);
    for (; has_more() && freed_after_unlocking.size() < changes_per_lock; replaced_.pop_front())
      freed_after_unlocking.push_back(threads_.extract(replaced_.front().birth));
  }
}

}  // namespace perfmill
