#pragma once

#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/flow_graph.h>

#include <stdexcept>

namespace perfmill {

using Ticket = tbb::flow::continue_msg;

// A thread takes its newest task first. An early chunk could then wait until the end of the input, and keep
// every later thread's life in memory. So a node gets only a ticket for each message, and takes the oldest.
template <class Message>
class OldestFirst {
 public:
  Ticket put(Message message) {
    messages_.push(std::move(message));
    return {};
  }

  Message take(Ticket /*ticket*/) {
    Message oldest;
    if (!messages_.try_pop(oldest)) throw std::logic_error("the flow graph has a ticket without a message");
    return oldest;
  }

 private:
  tbb::concurrent_queue<Message> messages_;
};

}  // namespace perfmill
