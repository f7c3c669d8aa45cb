#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <oneapi/tbb/rw_mutex.h>

#include "core/machine/thread.h"

namespace perfmill {

// The threads whose tid hashes here, with all their lives. One writer, any number of readers.
class alignas(64) Partition {
 public:
  // Fills in the thread and its state, and narrows the validity. False if the tid had no life yet.
  bool view(Tid tid, Moment moment, ThreadView& view) const;

  // The rest is for the writer, whose own reads need no lock.
  Thread* newest(Tid tid) const {
    const auto found = newest_.find(tid);
    return found == newest_.end() ? nullptr : found->second;
  }
  Thread& add(std::shared_ptr<Thread> thread);
  void change(Thread& thread, const ThreadState& state);
  void forget(Tid tid, Moment birth);

  size_t size() const { return threads_.size(); }

 private:
  mutable tbb::rw_mutex mutex_;
  absl::btree_map<std::pair<Tid, Moment>, std::shared_ptr<Thread>> threads_;
  alignas(64) absl::flat_hash_map<Tid, Thread*> newest_;
};

}  // namespace perfmill
