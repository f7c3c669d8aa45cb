#include "pipeline/read_tokens.h"

#include <gtest/gtest.h>

namespace perfmill::testing {
namespace {

TEST(ReadTokens, AreHeldWhileOneChunkIsOvertakenAgainAndAgain) {
  ReadTokens tokens(2);
  const std::array straggler{std::make_shared<Chunk>()};
  EXPECT_TRUE(tokens.chunk_tracked(straggler));
  size_t overtakers = 0;
  for (bool may_read = true; may_read && overtakers < 100; ++overtakers) {
    const std::array next{std::make_shared<Chunk>()};
    may_read = tokens.chunk_tracked(next);
    next.front()->finish();
    EXPECT_EQ(tokens.chunk_finished(), 0U);
  }
  EXPECT_EQ(overtakers, 10U);
  straggler.front()->finish();
  EXPECT_EQ(tokens.chunk_finished(), 1U);
}

}  // namespace
}  // namespace perfmill::testing
