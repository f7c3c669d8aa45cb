#pragma once

#include <cstddef>
#include <mutex>
#include <utility>

namespace perfmill {

// Says when the reader gets a token back. Normally that is when track has seen the chunk. But if
// the shards fall behind, tokens are held until they catch up, or the reader would run ahead
// through the whole file. Released chunks always finish, so holding tokens for them cannot stall.
class ReadTokens {
 public:
  explicit ReadTokens(size_t tolerated_backlog) : tolerated_backlog_(tolerated_backlog) {}

  // Track has seen one chunk and released some. True if its token goes back now.
  bool chunk_tracked(size_t released) {
    const std::lock_guard lock(mutex_);
    backlog_ += released;
    if (backlog_ > tolerated_backlog_) ++held_;
    return backlog_ <= tolerated_backlog_;
  }

  // The shards have finished a chunk. Returns how many tokens go back now.
  size_t chunk_finished() {
    const std::lock_guard lock(mutex_);
    if (--backlog_ <= tolerated_backlog_ || held_ == 0) return std::exchange(held_, 0);
    --held_;
    return 1;
  }

 private:
  const size_t tolerated_backlog_;
  std::mutex mutex_;
  size_t backlog_ = 0;
  size_t held_ = 0;
};

}  // namespace perfmill
