#include "pipeline/oldest_first.h"

#include <gtest/gtest.h>

#include <numeric>

#include "pipeline/resources.h"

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

TEST(OldestFirst, LetsOnlySoManySuitableMessagesOvertakeAnother) {
  OldestFirst<int> numbers(4);
  for (const int number : {1, 2, 4, 3, 6, 8, 10, 5, 7}) numbers.put(number);
  std::vector<int> taken(9);
  for (int& each : taken) each = numbers.take({}, [](int number) { return number % 2 == 0; });
  EXPECT_EQ(taken, (std::vector{2, 4, 6, 1, 8, 10, 3, 5, 7}));
  EXPECT_THROW(numbers.take({}), std::logic_error);
}

}  // namespace
}  // namespace perfmill::testing
