#include "kernels/conv2d/cpu_methods.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace ds::kernels::cpu::conv_methods_test {
namespace {

using ConvMethods = OnEachTarget;
DS_ON_EACH_TARGET(ConvMethods);

struct Method {
  void (*forward)(CpuStream&, const Conv2dForward&);
  void (*backward)(CpuStream&, const Conv2dBackward&);
};
constexpr Method kDirect = {direct_conv, direct_conv}, kFourier = {fourier_conv, fourier_conv};
constexpr Method kWinograd = {winograd_conv, winograd_conv}, kPatches = {patch_conv, patch_conv};

// A convolution with random operands. Its results start as noise, which they must replace or, for dweight, add to.
struct Problem {
  Problem(const ConvShape& conv, const std::vector<int32_t>& lengths)
      : shape(conv), x_layout(lengths), y_layout(output_lengths(lengths)) {}

  std::vector<int32_t> output_lengths(std::vector<int32_t> lengths) const {
    for (int32_t& length : lengths) length = shape.time.output_size(length);
    return lengths;
  }

  Problem& solve(Method method, int threads) {
    CpuStream stream = stream_with(threads);
    method.forward(stream,
                   {Precision::fp32, shape, x_layout, y_layout, x.in(), weight.in(), bias.in(), y.out(), nullptr});
    method.backward(
        stream, {Precision::fp32, shape, x_layout, y_layout, x.in(), weight.in(), dy.in(), dx.out(), dweight.out()});
    return *this;
  }

  Problem& solve_by_definition() {
    std::fill(dx.values.begin(), dx.values.end(), 0.0F);
    for (int32_t s = 0; s < y_layout.count(); ++s) {
      for (int64_t t = 0; t < y_layout.length(s); ++t) {
        for (int64_t col = 0; col < y.cols; ++col)
          define_element(s, t, col / shape.out_channels, col % shape.out_channels);
      }
    }
    return *this;
  }

  void define_element(int32_t s, int64_t t, int64_t f, int64_t o) {
    const int64_t out = (y_layout.offset(s) + t) * y.cols + f * shape.out_channels + o;
    y.values[out] = bias.values[o];
    for (int64_t tap = 0; tap < weight.cols; ++tap) {
      const int64_t frame = t * shape.time.stride + tap % shape.time.kernel - shape.time.padding;
      const int64_t bin = f * shape.freq.stride + tap / shape.time.kernel % shape.freq.kernel - shape.freq.padding;
      if (frame < 0 || frame >= x_layout.length(s) || bin < 0 || bin >= shape.in_bins) continue;
      const int64_t in =
          (x_layout.offset(s) + frame) * x.cols + bin * shape.in_channels + tap / shape.time.kernel / shape.freq.kernel;
      y.values[out] += weight.at(o, tap) * x.values[in];
      dx.values[in] += weight.at(o, tap) * dy.values[out];
      dweight.values[o * weight.cols + tap] += x.values[in] * dy.values[out];
    }
  }

  ConvShape shape;
  Layout x_layout, y_layout;
  Random random{RandomKey(1)};
  HostMatrix x{x_layout.total(), shape.in_bins*shape.in_channels, random}, dx = x;
  HostMatrix y{y_layout.total(), shape.out_bins() * shape.out_channels, random}, dy = y;
  HostMatrix weight{shape.out_channels, shape.in_channels*shape.freq.kernel*shape.time.kernel, random},
      dweight = weight;
  HostMatrix bias{1, shape.out_channels, random};
};

void expect_correct_and_repeatable(Method method, const Problem& problem) {
  Problem expected = problem, one = problem, several = problem;
  expected.solve_by_definition();
  one.solve(method, 1);
  several.solve(method, 5);
  for (const auto result : {&Problem::y, &Problem::dx, &Problem::dweight}) {
    EXPECT_TRUE(near((one.*result).values, (expected.*result).values, 1e-5F));
    EXPECT_TRUE(same_bits((one.*result).values, (several.*result).values));
  }
}

TEST_P(ConvMethods, MatchTheDefinitionOnRandomShapes) {
  Random random(RandomKey(2));
  const auto up_to = [&](int most) { return static_cast<int32_t>(1 + random.below(most)); };
  for (int round = 0; round < 40; ++round) {
    SCOPED_TRACE(round);
    const ConvAxis freq = {up_to(5), up_to(4), up_to(7) - 1},
                   time = {up_to(7), round % 2 == 0 ? 1 : up_to(4), up_to(9) - 1};
    std::vector<int32_t> lengths(random.below(4));
    for (int32_t& length : lengths) length = random.below(4) == 0 ? 0 : up_to(30);
    const Problem problem({up_to(4), up_to(4), freq.kernel + up_to(5) - 1, freq, time}, lengths);
    expect_correct_and_repeatable(kDirect, problem);
    if (time.stride == 1) expect_correct_and_repeatable(kFourier, problem);
  }
}

TEST_P(ConvMethods, MatchTheDefinitionOnWideAndOnLongInput) {
  for (const Method method : {kDirect, kFourier}) {
    expect_correct_and_repeatable(method, Problem({17, 33, 18, {17, 5, 3}, {11, 1, 5}}, {25, 2}));
    expect_correct_and_repeatable(method, Problem({2, 1, 2, {2, 1, 0}, {5, 1, 2}}, {7000, 0, 300}));
  }
}

// Eighths are exact in bf16.
TEST_P(ConvMethods, PatchesMatchTheDefinitionAtAnyStrideAndPadding) {
  const auto in_eighths = [](Problem problem) {
    for (HostMatrix* factor : {&problem.x, &problem.weight, &problem.dy}) {
      for (float& value : factor->values) value = std::round(8 * value) / 8;
    }
    return problem;
  };
  with_each_unit([&] {
    Random random(RandomKey(3));
    const auto up_to = [&](int most) { return static_cast<int32_t>(1 + random.below(most)); };
    for (int round = 0; round < 20; ++round) {
      SCOPED_TRACE(round);
      const ConvAxis freq = {up_to(5), up_to(4), up_to(5) - 1}, time = {up_to(5), up_to(4), up_to(5) - 1};
      std::vector<int32_t> lengths(random.below(4));
      for (int32_t& length : lengths) length = random.below(4) == 0 ? 0 : up_to(30);
      expect_correct_and_repeatable(
          kPatches, in_eighths({{up_to(4), up_to(4), freq.kernel + up_to(5) - 1, freq, time}, lengths}));
    }
    expect_correct_and_repeatable(kPatches, in_eighths({{64, 33, 6, {3, 2, 1}, {3, 1, 1}}, {16, 3}}));
    expect_correct_and_repeatable(kPatches, in_eighths({{2, 1, 2, {2, 1, 0}, {3, 1, 1}}, {2500, 0, 30}}));
  });
}

TEST_P(ConvMethods, WinogradMatchesTheDefinitionAtEveryEdge) {
  constexpr ConvAxis kAxis = {3, 1, 1};
  expect_correct_and_repeatable(kWinograd, Problem({32, 64, 5, kAxis, kAxis}, {3, 0, 6}));
  expect_correct_and_repeatable(kWinograd, Problem({64, 32, 8, kAxis, kAxis}, {4, 1}));
  expect_correct_and_repeatable(kWinograd, Problem({32, 32, 3, kAxis, kAxis}, {}));
  // More tiles than one group of the weight gradient holds.
  expect_correct_and_repeatable(kWinograd, Problem({32, 32, 1, kAxis, kAxis}, std::vector<int32_t>(200, 2)));
}

TEST_P(ConvMethods, WinogradGivesNoGradientToATapThatMeetsOnlyZeros) {
  Problem problem({32, 32, 1, {3, 1, 1}, {3, 1, 1}}, {1});
  std::fill(problem.dweight.values.begin(), problem.dweight.values.end(), 0.0F);
  const std::vector<float>& dweight = problem.solve(kWinograd, 1).dweight.values;
  for (size_t i = 0; i < dweight.size(); ++i) ASSERT_EQ(dweight[i] != 0, i % 9 == 4) << "weight " << i;
}

}  // namespace
}  // namespace ds::kernels::cpu::conv_methods_test
