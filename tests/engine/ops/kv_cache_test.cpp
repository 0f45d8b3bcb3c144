#include "engine/nn/kv_cache.h"

#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"

namespace ds::test::kv_cache_test {
namespace {

// With keys of zero, attention gives the mean of a hypothesis's values.
TEST_P(OnEachDevice, KvCacheFollowsEachHypothesisAndKeepsToItsCapacity) {
  Context ctx(stream(), Mode::inference);
  KvCache cache(ctx, {.layers = 2, .key_width = 3, .value_width = 1}, 5);
  const auto step = [&](const Labels& parents, const Floats& values) {
    cache.extend(parents);
    const Var zeros(Tensor::zeros(stream(), {std::ssize(parents), 3}));
    const Var newest(Tensor::from_host(stream(), {std::ssize(values), 1}, values));
    return cache.attend(ctx, 1, zeros, {zeros, newest}, 1).value().to_host(stream());
  };
  EXPECT_TRUE(close(step({0, 7}, {1, 2}), {1, 2}, kRounding));
  EXPECT_TRUE(close(step({1, 1, 0}, {10, 20, 31}), {6, 11, 16}, kRounding));
  EXPECT_THAT(error_of([&] { step({2}, {0}); }), Mentions("5 rows", "do not fit"));
  cache.enlarge(ctx, 7);
  EXPECT_TRUE(close(step({2, 0}, {1, 3}), {11, 5}, kRounding));
}

}  // namespace
}  // namespace ds::test::kv_cache_test
