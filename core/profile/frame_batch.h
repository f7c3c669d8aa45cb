#pragma once

#include "core/base/parallel.h"
#include "core/profile/frame.h"

namespace perfmill {

// Interns frames for one thread, several at a time so that their cache misses overlap.
class FrameBatch {
 public:
  explicit FrameBatch(FrameTable& table) : table_(table) {}

  // The next intern_all() writes `target`.
  void add(const Frame& frame, FrameId& target) {
    Waiting& waiting = waiting_.emplace_back();
    waiting.frame = frame;
    waiting.target = &target;
  }

  void intern_all() {
    for (Waiting& each : waiting_) table_.prefetch_slot(each.hash = FrameTable::hash_of(each.frame));
    for (const Waiting& each : waiting_) table_.prefetch_value(each.hash);
    for (const Waiting& each : waiting_) *each.target = table_.intern(each.frame, each.hash, &ids_);
    waiting_.clear();
  }

  FrameId intern_now(const Frame& frame) { return table_.intern(frame, FrameTable::hash_of(frame), &ids_); }

 private:
  struct Waiting {
    Frame frame;
    uint64_t hash;
    FrameId* target;
  };

  FrameTable& table_;
  FrameTable::IdBlock ids_;
  Buffer<Waiting> waiting_;
};

}  // namespace perfmill
