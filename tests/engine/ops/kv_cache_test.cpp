#include "engine/nn/kv_cache.h"

#include <array>

#include "engine/nn/decoder_steps.h"
#include "engine/ops/rearrange.h"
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
    cache.extend(ctx, parents, static_cast<int32_t>(parents.size()));
    cache.link(ctx);
    const Tensor zeros = Tensor::zeros(stream(), {std::ssize(parents), 3});
    const Tensor newest = Tensor::from_host(stream(), {std::ssize(values), 1}, values);
    return cache.attend(ctx, 1, zeros, zeros, newest, 1).value().to_host(stream());
  };
  EXPECT_TRUE(close(step({0, 7}, {1, 2}), {1, 2}, kRounding));
  EXPECT_TRUE(close(step({1, 1, 0}, {10, 20, 31}), {6, 11, 16}, kRounding));
  EXPECT_THAT(error_of([&] { step({2}, {0}); }), Mentions("5 rows", "do not fit"));
  cache.enlarge(ctx, 7);
  EXPECT_THAT(error_of([&] { step({3}, {0}); }), Mentions("no hypothesis 3"));
  EXPECT_TRUE(close(step({2, 0}, {1, 3}), {11, 5}, kRounding));
}

// A decoder whose value is its symbol's number, and whose keys are zero. Its result is the mean of a hypothesis's
// symbols. The cache starts too small, the beam swells and shrinks, and the lists outgrow their first room.
void expect_steps_follow_hypotheses(Stream& stream, Precision precision, int32_t step_count) {
  constexpr int32_t kClasses = 16, kWidth = 8;
  Context ctx(stream, Mode::inference, {}, precision);
  Array numbers{{kClasses, 2 * kWidth}, Floats(size_t{2} * kWidth * kClasses)};
  for (int32_t symbol = 0; symbol < kClasses; ++symbol)
    std::fill_n(&numbers.values[(2 * symbol + 1) * kWidth], kWidth, static_cast<float>(symbol));
  const Var table(numbers.on(stream));
  DecoderSteps steps(ctx, {1, kWidth, kWidth}, 20, make_layout({3, 4}), kClasses, [&](const DecoderStep& step) {
    const Tensor x = take_listed_rows(ctx, table, step.symbols, nullptr).value();
    return step.cache.attend(ctx, 0, {x, 0, kWidth}, {x, 0, kWidth}, {x, kWidth, kWidth}, 1);
  });
  EXPECT_THAT(error_of([&] { steps(Labels{2}, Labels{0}); }), Mentions("no parent 2"));
  EXPECT_THAT(error_of([&] { steps(Labels{0}, Labels{kClasses}); }), Mentions("no symbol 16"));

  Random random(RandomKey(3));
  Doubles sums(2);
  for (int32_t step = 0; step < step_count; ++step) {
    constexpr std::array kFirstCounts = {2, 2, 9, 10, 9, 7, 80, 70, 72, 3};
    Labels parents(step < std::ssize(kFirstCounts) ? kFirstCounts[step] : 2 + step % 2), symbols;
    Doubles next, expected;
    for (int32_t& parent : parents) {
      parent = static_cast<int32_t>(random.below(std::ssize(sums)));
      next.push_back(sums[parent] + symbols.emplace_back(random.below(kClasses)));
      expected.insert(expected.end(), kWidth, next.back() / (step + 1));
    }
    sums = next;
    const double tolerance = precision == Precision::fp32 ? kRounding : 0x1p-10;
    ASSERT_TRUE(close(floats_of(stream, steps(parents, symbols).value()), expected, tolerance)) << "in step " << step;
  }
}

TEST_P(OnEachDevice, DecoderStepsFollowEachHypothesis) {
  expect_steps_follow_hypotheses(stream(), Precision::fp32, 260);
}

TEST_P(OnEachGpu, DecoderStepsFollowEachHypothesisIn16Bits) {
  expect_steps_follow_hypotheses(stream(), Precision::fp16, 20);
}

}  // namespace
}  // namespace ds::test::kv_cache_test
