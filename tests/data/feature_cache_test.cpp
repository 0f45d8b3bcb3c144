#include "data/batching/feature_cache.h"

#include <gtest/gtest.h>

namespace ds::test::feature_cache_test {
namespace {

TEST(FeatureCache, TakesWhatFitsAndKeepsIt) {
  data::FeatureCache cache(5 * sizeof(float));
  cache.offer(7, {{1, 2, 3}, true});
  cache.offer(8, {{4, 5, 6}});
  cache.offer(9, {{7, 8}});
  cache.offer(10, {{9}});
  EXPECT_EQ(cache.find(7)->values, (std::vector<float>{1, 2, 3}));
  EXPECT_TRUE(cache.find(7)->is_silent);
  EXPECT_EQ(cache.find(8), nullptr);
  EXPECT_EQ(cache.find(9)->values, (std::vector<float>{7, 8}));
  EXPECT_EQ(cache.find(10), nullptr);
}

}  // namespace
}  // namespace ds::test::feature_cache_test
