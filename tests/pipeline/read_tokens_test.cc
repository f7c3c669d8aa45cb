#include "pipeline/read_tokens.h"

#include <gtest/gtest.h>

namespace perfmill::testing {
namespace {

TEST(ReadTokens, AreHeldWhileTheShardsAreBehindAndAllComeBack) {
  ReadTokens tokens(2);
  EXPECT_TRUE(tokens.chunk_tracked(2));
  EXPECT_FALSE(tokens.chunk_tracked(2));
  EXPECT_FALSE(tokens.chunk_tracked(0));
  EXPECT_FALSE(tokens.chunk_tracked(0));

  EXPECT_EQ(tokens.chunk_finished(), 1U);
  EXPECT_EQ(tokens.chunk_finished(), 2U);
  EXPECT_EQ(tokens.chunk_finished(), 0U);
  EXPECT_TRUE(tokens.chunk_tracked(1));
}

}  // namespace
}  // namespace perfmill::testing
