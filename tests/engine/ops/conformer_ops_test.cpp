#include <fmt/format.h>

#include <cmath>

#include "common/error.h"
#include "engine/ops/depthwise_conv.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/gating.h"
#include "tests/support/device/convolution_checks.h"

namespace ds::test::conformer_ops_test {
namespace {

using kernels::ConvAxis;

constexpr RandomKey kKey(57);

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

OpCases on_awkward_batches(OpCase (*make)(const Lengths&, int64_t)) {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(make(lengths, 5));
  cases.push_back(make({3, 2}, 1));
  cases.push_back(make({2, 1}, 275));
  return cases;
}

OpCase silu_case(const Lengths& lengths, int64_t width) {
  const auto reference = [](const ReferenceCall& a) {
    Doubles y = a.x;
    for (double& value : y) value *= sigmoid(value);
    return y;
  };
  return {.op = "silu",
          .x = random_sequences(kKey, lengths, width, -8, 8),
          .run = [](const OpCall& a) { return silu(a.ctx, a.x); },
          .reference = reference};
}

OpCase glu_case(const Lengths& lengths, int64_t width) {
  const auto reference = [width](const ReferenceCall& a) {
    Doubles y;
    for (int64_t first = 0; first < std::ssize(a.x); first += 2 * width) {
      for (int64_t i = first; i < first + width; ++i) y.push_back(a.x[i] * sigmoid(a.x[i + width]));
    }
    return y;
  };
  return {.op = "glu",
          .x = random_sequences(kKey, lengths, 2 * width, -8, 8),
          .run = [](const OpCall& a) { return glu(a.ctx, a.x); },
          .reference = reference};
}

OpCase bias_case(const Lengths& lengths, int64_t width) {
  const auto reference = [](const ReferenceCall& a) {
    Doubles y = a.x;
    for (size_t i = 0; i < y.size(); ++i) y[i] += a.parameters[0][i % a.parameters[0].size()];
    return y;
  };
  return {.op = "add_bias",
          .x = random_sequences(kKey, lengths, 2 * width),
          .parameters = {{"bias", random_array(kKey / "bias", {2, width})}},
          .run = [](const OpCall& a) { return add_bias(a.ctx, a.x, a.parameters[0]); },
          .reference = reference};
}

DS_OP_TESTS(Silu, on_awkward_batches(silu_case))
DS_OP_TESTS(Glu, on_awkward_batches(glu_case))
DS_NARROW_OP_TESTS(Glu, (OpCases{glu_case(tile_edge_lengths(), 24), glu_case({3, 2}, 4)}))
DS_OP_TESTS(AddBias, on_awkward_batches(bias_case))

TEST_P(OnEachDevice, SiluSurvivesInputsThatOverflowAnExponential) {
  Context ctx(stream(), Mode::training);
  const Gradient dx = Gradient::lazy({1, 2});
  const Var y = silu(ctx, Sequences{{1}, {{1, 2}, {-200, 200}}}.on(stream(), dx));
  EXPECT_TRUE(within(y.value().to_host(stream()), {0, 200}, 1e-6));
  ctx.backward(y, 1.0F);
  EXPECT_TRUE(within(dx.sum().to_host(stream()), {0, 1}, 1e-6));
}

// Whether a kernel at this position lies within the padded input.
bool fits(ConvAxis axis, int32_t position, int32_t size) {
  return size > 0 && position * axis.stride + axis.kernel <= size + 2 * axis.padding;
}

// One channel, whose first value is at x, at output frame t and bin f.
double correlate(const DepthwiseShape& s, const double* x, int32_t frames, const double* filter, int32_t t, int32_t f) {
  double sum = 0;
  for (int32_t tap = 0; tap < s.taps(); ++tap) {
    const int32_t frame = t * s.time.stride + tap / s.freq.kernel - s.time.padding;
    const int32_t bin = f * s.freq.stride + tap % s.freq.kernel - s.freq.padding;
    if (frame < 0 || frame >= frames || bin < 0 || bin >= s.in_bins) continue;
    sum += filter[tap] * x[(frame * s.in_bins + bin) * s.channels];
  }
  return sum;
}

Doubles reference_depthwise(const DepthwiseShape& s, const ReferenceCall& a) {
  Doubles y;
  for (int32_t sequence = 0; sequence < a.layout.count(); ++sequence) {
    const double* x = a.x.data() + a.layout.offset(sequence) * s.in_bins * s.channels;
    const int32_t frames = a.layout.length(sequence);
    for (int32_t t = 0; fits(s.time, t, frames); ++t) {
      for (int32_t f = 0; fits(s.freq, f, s.in_bins); ++f) {
        for (int32_t c = 0; c < s.channels; ++c) {
          const double bias = a.parameters.size() > 1 ? a.parameters[1][c] : 0;
          y.push_back(bias + correlate(s, x + c, frames, &a.parameters[0][c * s.taps()], t, f));
        }
      }
    }
  }
  return y;
}

OpCase depthwise_case(const Lengths& lengths, const DepthwiseShape& s, bool biased = true) {
  Shape filters{s.channels, 1, s.time.kernel};
  if (s.in_bins > 1 || s.freq.kernel > 1) filters.push_back(s.freq.kernel);
  std::vector<Operand> parameters{{"weight", random_array(kKey / "weight", filters)}};
  if (biased) parameters.push_back({"bias", random_array(kKey / "bias", {s.channels})});
  const auto run = [=](const OpCall& a) {
    return depthwise_conv(a.ctx, a.x, a.parameters[0], biased ? a.parameters[1] : Var(), s);
  };
  return {.op = "depthwise_conv",
          .note = fmt::format("of {} bins, stride ({}, {}), padding ({}, {})", s.in_bins, s.time.stride, s.freq.stride,
                              s.time.padding, s.freq.padding),
          .x = random_sequences(kKey, lengths, s.in_bins * s.channels),
          .parameters = parameters,
          .run = run,
          .reference = [s](const ReferenceCall& a) { return reference_depthwise(s, a); }};
}

OpCases depthwise_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches())
    cases.push_back(depthwise_case(lengths, {3, {3, 2, 1}, {3, 2, 1}, 5}));
  cases.push_back(depthwise_case({11, 1, 4}, {8, {5, 1, 1}}));
  cases.push_back(depthwise_case({11, 1, 4}, {83, {9, 1, 4}}, false));
  cases.push_back(depthwise_case({2, 6, 3}, {2, {4, 1, 0}}));             // two sequences give no output
  cases.push_back(depthwise_case({9, 4}, {2, {1, 3, 0}, {2, 4, 0}, 9}));  // strides skip inputs
  Random random(kKey / "shapes");
  const auto from_1_to = [&](int32_t most) { return static_cast<int32_t>(1 + random.below(most)); };
  const auto axis = [&] {
    const int32_t kernel = from_1_to(5);
    return ConvAxis{kernel, from_1_to(3), from_1_to(kernel) - 1};
  };
  while (cases.size() < 24) {
    const DepthwiseShape shape{from_1_to(4), axis(), axis(), from_1_to(7)};
    if (shape.out_bins() > 0) cases.push_back(depthwise_case(random_lengths(kKey / cases.size(), 3, 9), shape));
  }
  return cases;
}

OpCases exact_depthwise_cases() {
  OpCases cases;
  for (const DepthwiseShape& shape : {DepthwiseShape{24, {9, 1, 4}}, DepthwiseShape{8, {31, 1, 15}},
                                      DepthwiseShape{8, {4, 1, 0}}, DepthwiseShape{8, {3, 2, 1}, {3, 2, 1}, 5}})
    cases.push_back(made_exact(depthwise_case(tile_edge_lengths(), shape, shape.channels == 8)));
  cases.push_back(made_exact(depthwise_case({9, 4}, {4, {4, 1, 2}, {3, 1, 1}, 6})));
  return cases;
}

DS_OP_TESTS(DepthwiseConv, depthwise_cases())
DS_NARROW_OP_TESTS(DepthwiseConv, exact_depthwise_cases())

TEST_P(OnEachDevice, P4DepthwiseConvKeepsANanInItsSequence) {
  expect_nan_stays_in_its_sequence(stream(), exact_depthwise_cases());
}

DS_OP_TESTS(LargeDepthwiseConv, (OpCases{depthwise_case({301, 58, 1}, {144, {31, 1, 15}}),
                                         depthwise_case({270, 33}, {64, {3, 2, 1}, {3, 2, 1}, 20})}))

TEST_P(OnEachDevice, ConformerOpsRefuseOperandsThatDoNotFit) {
  Context ctx(stream(), Mode::inference);
  const Var x = random_sequences(kKey, {4}, 3).on(stream()), filters(Tensor::zeros(stream(), {3, 1, 3}));
  EXPECT_THROW(glu(ctx, x), Error);
  EXPECT_THROW(add_bias(ctx, x, filters), Error);
  EXPECT_NO_THROW(depthwise_conv(ctx, x, filters, {}, {3, {3, 1, 1}}));
  EXPECT_THROW(depthwise_conv(ctx, x, filters, {}, {3, {3, 1, 3}}), Error);
  EXPECT_THROW(depthwise_conv(ctx, x, filters, {}, {3, {5, 1, 2}}), Error);
  EXPECT_THROW(depthwise_conv(ctx, x, filters, {}, {3, {3, 1, 1}, {}, 2}), Error);
  EXPECT_THROW(depthwise_conv(ctx, x, filters, filters, {3, {3, 1, 1}}), Error);
}

}  // namespace
}  // namespace ds::test::conformer_ops_test
