#pragma once

#include <absl/container/btree_map.h>
#include <oneapi/tbb/rw_mutex.h>

#include <deque>

#include "core/base/prefetch.h"
#include "core/machine/thread.h"

namespace perfmill {

// The threads whose tid hashes here, with all their lives. One writer, any number of readers.
class alignas(cache_line) Partition {
 public:
  // Fills in the thread and its state, and narrows the validity. False if the tid had no life yet.
  bool view(Tid tid, Moment moment, ThreadView& view) const;

  // The rest is for the writer. Readers see a life from the next publish() on.
  Thread& add(std::shared_ptr<Thread> thread) { return *unpublished_.emplace_back(std::move(thread)); }
  void change(Thread& thread, const ThreadState& state);
  // Also lets go of the lives whose tid was reused before `oldest_wanted`.
  void publish(Timestamp oldest_wanted);
  // How many lives that would add or free.
  size_t lives_to_publish(Timestamp oldest_wanted) const;

 private:
  using Birth = std::pair<Tid, Moment>;
  using Lives = absl::btree_map<Birth, std::shared_ptr<Thread>>;
  struct Replaced {
    Birth birth;
    Timestamp death;
  };

  void prefetch_lives(Lives::const_iterator next) const;
  void insert(std::shared_ptr<Thread> thread);
  void forget_before(Timestamp time);

  mutable tbb::rw_mutex mutex_;
  Lives threads_;
  alignas(cache_line) std::vector<std::shared_ptr<Thread>> unpublished_;
  std::deque<Replaced> replaced_;  // by time of death
};

}  // namespace perfmill
