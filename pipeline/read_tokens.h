#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <utility>

#include "stages/chunk.h"

namespace perfmill {

// Says when the reader gets a token back. Normally that is when track has seen the chunk. But if
// the shards fall behind, tokens are held until they catch up, or the reader would run ahead
// through the whole file. Released chunks always finish, so holding tokens for them cannot stall.
//
// They are also held for a chunk that many later ones have overtaken. A thread takes its newest task
// first, so that chunk could wait until the end of the input, and keep every later thread's life in memory.
class ReadTokens {
 public:
  explicit ReadTokens(size_t tolerated_backlog) : tolerated_backlog_(tolerated_backlog) {}

  // Track has seen one chunk and released some. True if its token goes back now.
  bool chunk_tracked(std::span<const ChunkPtr> released) {
    const std::lock_guard lock(mutex_);
    backlog_ += released.size();
    since_oldest_.insert(since_oldest_.end(), released.begin(), released.end());
    const bool is_held = backlog_ > tolerated_backlog_ || has_straggler();
    held_ += is_held ? 1 : 0;
    return !is_held;
  }

  // The shards have finished a chunk. Returns how many tokens go back now.
  size_t chunk_finished() {
    const std::lock_guard lock(mutex_);
    --backlog_;
    while (!since_oldest_.empty() && since_oldest_.front()->is_finished) since_oldest_.pop_front();
    if (has_straggler()) return 0;
    if (backlog_ <= tolerated_backlog_ || held_ == 0) return std::exchange(held_, 0);
    --held_;
    return 1;
  }

 private:
  bool has_straggler() const { return since_oldest_.size() > backlog_ + 4 * tolerated_backlog_; }

  const size_t tolerated_backlog_;
  std::mutex mutex_;
  std::deque<ChunkPtr> since_oldest_;  // released, from the first that is not finished
  size_t backlog_ = 0;
  size_t held_ = 0;
};

}  // namespace perfmill
