#include "pipeline/oldest_first.h"

#include <gtest/gtest.h>

#include <numeric>

#include "pipeline/session.h"

namespace perfmill::testing {
namespace {

TEST(OldestFirst, GivesANodeItsMessagesInOrderThoughItsTasksRunNewestFirst) {
  std::vector<int> sent(100);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<int> taken;
  with_jobs(1, [&] {
    OldestFirst<int> numbers;
    tbb::flow::graph graph;
    tbb::flow::function_node<Ticket> node(graph, tbb::flow::unlimited,
                                          [&](Ticket ticket) { taken.push_back(numbers.take(ticket)); });
    for (const int number : sent) node.try_put(numbers.put(number));
    graph.wait_for_all();
  });
  EXPECT_EQ(taken, sent);
}

}  // namespace
}  // namespace perfmill::testing
