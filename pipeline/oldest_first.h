#pragma once

#include <oneapi/tbb/flow_graph.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <stdexcept>

namespace perfmill {

using Ticket = tbb::flow::continue_msg;

// A thread takes its newest task first. An early chunk could then wait until the end of the input, and keep
// every later thread's life in memory. So a node gets only a ticket for each message, and takes the oldest.
template <class Message>
class OldestFirst {
 public:
  // No message is overtaken by more than `patience` others.
  explicit OldestFirst(size_t patience = 0) : patience_(patience) {}

  Ticket put(Message message) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back({put_count_++, std::move(message)});
    return {};
  }

  // The oldest that `suits`, or else the oldest.
  template <class Suits>
  Message take(Ticket /*ticket*/, const Suits& suits) {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) throw std::logic_error("the flow graph has a ticket without a message");
    const auto end =
        std::ranges::upper_bound(waiting_, waiting_.front().number + patience_, {}, &Waiting::number);
    auto chosen = std::ranges::find_if(waiting_.begin(), end, suits, &Waiting::message);
    if (chosen == end) chosen = waiting_.begin();
    Message message = std::move(chosen->message);
    waiting_.erase(chosen);
    return message;
  }

  Message take(Ticket ticket) {
    return take(ticket, [](const Message&) { return true; });
  }

 private:
  struct Waiting {
    size_t number;
    Message message;
  };

  const size_t patience_;
  std::mutex mutex_;
  std::deque<Waiting> waiting_;
  size_t put_count_ = 0;
};

}  // namespace perfmill
