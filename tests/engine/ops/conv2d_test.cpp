#include "engine/ops/conv2d.h"

#include <fmt/format.h>

#include <cmath>

#include "tests/support/device/convolution_checks.h"

namespace ds::test::conv2d_test {
namespace {

constexpr RandomKey kKey(13);

// How many times a kernel fits, by sliding it.
int32_t positions(ConvAxis axis, int32_t size) {
  int32_t count = 0;
  while (size > 0 && count * axis.stride - axis.padding + axis.kernel <= size + axis.padding) ++count;
  return count;
}

// The weighted sum of one output channel at output frame t and bin f of the sequence that starts at `x`.
double correlate(const ConvShape& s, const double* x, int32_t frames, const double* kernel, int32_t t, int32_t f) {
  double sum = 0;
  for (int32_t j = 0; j < s.time.kernel; ++j) {
    const int32_t frame = t * s.time.stride + j - s.time.padding;
    for (int32_t i = 0; i < s.freq.kernel; ++i) {
      const int32_t bin = f * s.freq.stride + i - s.freq.padding;
      if (frame < 0 || frame >= frames || bin < 0 || bin >= s.in_bins) continue;
      for (int32_t c = 0; c < s.in_channels; ++c) {
        sum += kernel[(c * s.freq.kernel + i) * s.time.kernel + j] * x[(frame * s.in_bins + bin) * s.in_channels + c];
      }
    }
  }
  return sum;
}

Doubles reference_conv2d(const ConvShape& s, const ReferenceCall& a) {
  const int32_t fan_in = s.in_channels * s.freq.kernel * s.time.kernel;
  const int32_t bins = positions(s.freq, s.in_bins);
  Doubles y;
  for (int32_t sequence = 0; sequence < a.layout.count(); ++sequence) {
    const double* x = a.x.data() + a.layout.offset(sequence) * s.in_bins * s.in_channels;
    const int32_t frames = a.layout.length(sequence);
    for (int32_t t = 0; t < positions(s.time, frames); ++t) {
      for (int32_t f = 0; f < bins; ++f) {
        for (int32_t o = 0; o < s.out_channels; ++o) {
          y.push_back(a.parameters[1][o] + correlate(s, x, frames, &a.parameters[0][o * fan_in], t, f));
        }
      }
    }
  }
  return y;
}

OpCase conv_case(const Lengths& lengths, const ConvShape& s, Activation activation = Activation::none) {
  const auto run = [=](const OpCall& a) {
    return conv2d(a.ctx, a.x, a.parameters[0], a.parameters[1], s, Storage::narrow, activation);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y = reference_conv2d(s, a);
    for (double& value : y) value = activation == Activation::relu ? std::max(value, 0.0) : value;
    return y;
  };
  const double reach = 2 / std::sqrt(s.in_channels * s.freq.kernel * s.time.kernel);
  const Shape weight_shape{s.out_channels, s.in_channels, s.freq.kernel, s.time.kernel};
  return {.op = "conv2d",
          .note = fmt::format("of {} bins, stride ({}, {}), padding ({}, {})", s.in_bins, s.freq.stride, s.time.stride,
                              s.freq.padding, s.time.padding),
          .x = random_sequences(kKey, lengths, s.in_bins * s.in_channels),
          .parameters = {{"weight", random_array(kKey / "weight", weight_shape, -reach, reach)},
                         {"bias", random_array(kKey / "bias", {s.out_channels})}},
          .run = run,
          .reference = reference};
}

OpCases awkward_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(conv_case(lengths, {2, 3, 7, {3, 2, 1}, {5, 2, 2}}));
  cases.push_back(conv_case({2, 1}, {1, 1, 1, {1, 1, 0}, {1, 1, 0}}));
  cases.push_back(conv_case({2, 6, 3}, {1, 2, 4, {4, 1, 0}, {4, 1, 0}}));  // two sequences give no output
  cases.push_back(conv_case({2, 3}, {2, 2, 4, {3, 1, 1}, {4, 1, 0}}));     // none gives any
  cases.push_back(conv_case({9, 4}, {2, 2, 9, {2, 4, 0}, {1, 3, 0}}));     // strides skip inputs
  cases.push_back(conv_case({3, 1}, {1, 5, 3, {9, 2, 4}, {11, 2, 5}}));    // kernels larger than the input
  cases.push_back(conv_case({4, 2}, {17, 33, 3, {2, 1, 1}, {2, 1, 1}}));   // more channels than a vector holds
  return cases;
}

OpCases random_cases() {
  Random random(kKey / "shapes");
  const auto from_1_to = [&](int32_t most) { return static_cast<int32_t>(1 + random.below(most)); };
  const auto axis = [&] {
    const int32_t kernel = from_1_to(6);
    return ConvAxis{kernel, from_1_to(3), from_1_to(kernel) - 1};
  };
  OpCases cases;
  while (cases.size() < 30) {
    const ConvShape shape{from_1_to(4), from_1_to(6), from_1_to(10), axis(), axis()};
    if (shape.out_bins() > 0) cases.push_back(conv_case(random_lengths(kKey / cases.size(), from_1_to(4), 9), shape));
  }
  return cases;
}

OpCases large_cases() {
  return {conv_case({301, 58, 1}, {1, 32, 161, {41, 2, 20}, {11, 2, 5}}),
          conv_case({27, 1, 8}, {32, 32, 81, {21, 2, 10}, {11, 1, 5}}),
          conv_case(random_lengths(kKey, 33, 60), {8, 24, 20, {5, 2, 2}, {5, 2, 2}}),
          conv_case({9, 1, 14}, {32, 64, 18, {3, 1, 1}, {3, 1, 1}}),
          conv_case({530, 77}, {16, 70, 7, {3, 1, 1}, {3, 1, 1}})};
}

// One for each of a GPU's methods: direct, cuDNN, and products with and without padding.
OpCases rectified_cases(const Lengths& lengths) {
  OpCases cases;
  for (const ConvShape& shape : {ConvShape{1, 8, 5, {3, 2, 1}, {3, 2, 1}}, ConvShape{1, 4, 4, {5, 2, 2}, {3, 2, 1}},
                                 ConvShape{8, 16, 3, {3, 1, 1}, {3, 1, 1}}, ConvShape{2, 3, 4, {3, 2, 1}, {5, 2, 2}}})
    cases.push_back(conv_case(lengths, shape, Activation::relu));
  return cases;
}

OpCases exact_cases() {
  OpCases cases = rectified_cases(tile_edge_lengths());
  cases.push_back(conv_case({65, 1}, {1, 24, 3, {2, 1, 0}, {5, 1, 2}}));
  cases.push_back(conv_case({63, 1}, {8, 8, 5, {3, 2, 1}, {5, 2, 2}}));
  for (OpCase& c : cases) c = made_exact(c);
  return cases;
}

DS_OP_TESTS(Conv2dWithRelu, rectified_cases({7, 0, 1, 4}))
DS_NARROW_OP_TESTS(Conv2d, exact_cases())
TEST_P(OnEachGpu, P4Conv2dKeepsANanInItsSequence) {
  expect_nan_stays_in_its_sequence(stream(), rectified_cases({7, 2, 1, 4}));
}

DS_OP_TESTS(Conv2d, awkward_cases())
DS_OP_TESTS(Conv2dOfRandomShapes, random_cases())
DS_OP_TESTS(LargeConv2d, large_cases())

}  // namespace
}  // namespace ds::test::conv2d_test
