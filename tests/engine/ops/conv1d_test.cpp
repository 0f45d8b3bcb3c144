// The 1-D convolution and the ops around it: weight normalisation, GroupNorm and GELU.
#include "engine/ops/conv1d.h"

#include <cmath>
#include <numbers>

#include "engine/ops/epilogue.h"
#include "engine/ops/group_norm.h"
#include "engine/ops/resize_sequences.h"
#include "kernels/base/dropout_mask.h"
#include "tests/support/device/convolution_checks.h"

namespace ds::test::conv1d_test {
namespace {

constexpr RandomKey kKey(31);

Doubles convolved(const Conv1dShape& shape, const ReferenceCall& a, const Doubles& weight, const Doubles& bias) {
  const int64_t inputs = shape.in_channels / shape.groups, outputs = shape.out_channels / shape.groups;
  Doubles y;
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const int64_t length = a.layout.length(s), end = length + shape.pad_after;
    for (int64_t first = -shape.pad_before; length > 0 && first + shape.kernel <= end; first += shape.stride) {
      for (int64_t o = 0; o < shape.out_channels; ++o) {
        double sum = bias.empty() ? 0 : bias[o];
        for (int64_t t = std::max<int64_t>(first, 0); t < std::min(first + shape.kernel, length); ++t) {
          const double* frame = &a.x[(a.layout.offset(s) + t) * shape.in_channels + o / outputs * inputs];
          for (int64_t c = 0; c < inputs; ++c) sum += weight[(o * inputs + c) * shape.kernel + t - first] * frame[c];
        }
        y.push_back(sum);
      }
    }
  }
  return y;
}

Operand weight_for(const Conv1dShape& shape) {
  const double reach = 2 / std::sqrt(shape.window_size());
  return {"weight",
          random_array(kKey / "weight", {shape.out_channels, shape.group_inputs(), shape.kernel}, -reach, reach)};
}

OpCase conv1d_case(const Lengths& lengths, const Conv1dShape& shape, bool has_bias) {
  std::vector<Operand> parameters{weight_for(shape)};
  if (has_bias) parameters.push_back({"bias", random_array(kKey / "bias", {shape.out_channels})});
  const auto run = [=](const OpCall& a) {
    return conv1d(a.ctx, a.x, a.parameters[0], has_bias ? a.parameters[1] : Var(), shape, {.storage = Storage::narrow});
  };
  const auto reference = [=](const ReferenceCall& a) {
    return convolved(shape, a, a.parameters[0], has_bias ? a.parameters[1] : Doubles());
  };
  return {.op = "conv1d",
          .x = random_sequences(kKey, lengths, shape.in_channels),
          .parameters = parameters,
          .run = run,
          .reference = reference};
}

OpCases conv1d_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(conv1d_case(lengths, {6, 4, 4, 1, 2, 2, 1}, true));
  cases.push_back(conv1d_case({47, 9, 10}, {1, 5, 10, 5}, false));
  cases.push_back(conv1d_case({410, 3}, {2, 3, 3, 2}, false));  // several tasks to a sequence
  cases.push_back(conv1d_case({200}, {2, 2, 5, 1, 2, 2, 2}, true));
  cases.push_back(conv1d_case({23, 0, 2, 11}, {1, 8, 4, 3, 1, 2, 1}, true));  // a GPU's direct kernel
  cases.push_back(conv1d_case({22}, {3, 2, 5, 2}, true));                     // its own timeline
  Random random(kKey / "sizes");
  const auto up_to = [&](int most) { return 1 + static_cast<int32_t>(random.below(most)); };
  for (int i = 0; i < 12; ++i) {
    const int32_t groups = up_to(3);
    const Conv1dShape shape{groups * up_to(4), groups * up_to(4), up_to(5), up_to(4), groups, i % 3, i % 4};
    cases.push_back(conv1d_case(random_lengths(kKey / i, 3, 14), shape, i % 2 == 0));
  }
  return cases;
}

DS_OP_TESTS(Conv1d, conv1d_cases())
DS_OP_TESTS(LargeConv1d, (OpCases{conv1d_case({801, 2, 300}, {100, 270, 3, 2}, false),
                                  conv1d_case({3100, 40}, {4, 70, 64, 1, 2, 32, 31}, true)}))

OpCases exact_conv1d_cases() {
  OpCases cases;
  for (const Conv1dShape& shape :
       {Conv1dShape{16, 32, 8, 1, 2, 4, 3}, Conv1dShape{8, 16, 3, 2}, Conv1dShape{16, 8, 5, 3, 1, 1, 4},
        Conv1dShape{8, 8, 2, 3}, Conv1dShape{8, 8, 2, 1, 2}})
    cases.push_back(made_exact(conv1d_case(tile_edge_lengths(), shape, true)));
  for (const int32_t length : tile_edge_lengths())
    cases.push_back(made_exact(conv1d_case({length}, {8, 16, length == 64 ? 2 : 3, 2}, length % 2 == 1)));
  cases.push_back(made_exact(conv1d_case({65, 7}, {8, 8, 3, 1, 1, 1, 1}, false), Storage::wide));
  cases.push_back(made_exact(conv1d_case(tile_edge_lengths(), {1, 24, 10, 5, 1, 3, 0}, true)));
  return cases;
}

double gelu_of(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

// As in wav2vec 2.0: with a residual around the positional convolution, and with none in the feature encoder.
OpCase conv1d_gelu_case(const Lengths& lengths, const Conv1dShape& shape, bool residual) {
  OpCase c = conv1d_case(lengths, shape, true);
  c.x_storage = residual ? Storage::wide : Storage::narrow;
  c.run = [=, storage = c.x_storage](const OpCall& a) {
    return conv1d(a.ctx, a.x, a.parameters[0], a.parameters[1], shape,
                  {.activation = Activation::gelu, .residual = residual ? a.x : Var(), .storage = storage});
  };
  c.reference = [=, product = c.reference](const ReferenceCall& a) {
    Doubles y = product(a);
    for (size_t i = 0; i < y.size(); ++i) y[i] = gelu_of(y[i]) + (residual ? a.x[i] : 0);
    return y;
  };
  return c;
}

OpCases conv1d_gelu_cases() {
  return {conv1d_gelu_case({9, 0, 1, 14}, {16, 16, 4, 1, 2, 2, 1}, true), conv1d_gelu_case({20}, {8, 8, 3, 2}, false)};
}

DS_NARROW_OP_TESTS(Conv1d, exact_conv1d_cases())
DS_OP_TESTS(Conv1dWithGelu, conv1d_gelu_cases())
DS_NARROW_OP_TESTS(Conv1dWithGelu, conv1d_gelu_cases())

TEST_P(OnEachDevice, P4Conv1dKeepsANanInItsSequence) {
  OpCases cases = exact_conv1d_cases();
  cases.push_back(conv1d_case({4, 5, 6, 7, 3}, {8, 8, 5, 2, 1, 1, 2}, true));
  expect_nan_stays_in_its_sequence(stream(), cases);
}

TEST_P(OnEachGpu, PlainConv1dMatchesItsDefinition) { expect_plain_kernels_match(device(), conv1d_cases()); }

OpCase resize_case(const Lengths& lengths, int64_t width) {
  const auto resized = [](int32_t length) { return length % 2 == 1 ? length / 2 : length + 3; };
  const auto run = [=](const OpCall& a) {
    Lengths wanted;
    for (const int32_t length : a.x.layout()->lengths()) wanted.push_back(resized(length));
    return resize_sequences(a.ctx, a.x, make_layout(wanted));
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      for (int64_t i = 0; i < resized(a.layout.length(s)) * width; ++i)
        y.push_back(i < a.layout.length(s) * width ? a.x[a.layout.offset(s) * width + i] : 0);
    }
    return y;
  };
  return {.op = "resize_sequences", .x = random_sequences(kKey, lengths, width), .run = run, .reference = reference};
}

DS_OP_TESTS(ResizeSequences, (OpCases{resize_case({5, 0, 1, 4}, 3), resize_case({}, 2), resize_case({300, 7}, 1)}))
DS_NARROW_OP_TESTS(ResizeSequences, OpCases{made_exact(resize_case(tile_edge_lengths(), 24))})

// As the weight of a convolution, which is how its result reaches the cache.
OpCase weight_norm_case(const Lengths& lengths, const Conv1dShape& shape) {
  const auto run = [=](const OpCall& a) {
    return conv1d(a.ctx, a.x, weight_norm(a.ctx, a.parameters[0], a.parameters[1]), {}, shape);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles weight = a.parameters[0], squares(shape.kernel);
    for (size_t i = 0; i < weight.size(); ++i) squares[i % shape.kernel] += weight[i] * weight[i];
    for (size_t i = 0; i < weight.size(); ++i)
      weight[i] *= a.parameters[1][i % shape.kernel] / std::sqrt(squares[i % shape.kernel]);
    return convolved(shape, a, weight, {});
  };
  return {.op = "",  // either of the two may refuse a foreign tensor
          .x = random_sequences(kKey, lengths, shape.in_channels),
          .parameters = {weight_for(shape), {"lengths", random_array(kKey / "lengths", {1, 1, shape.kernel}, 0.5, 2)}},
          .run = run,
          .reference = reference};
}

DS_OP_TESTS(WeightNorm, (OpCases{weight_norm_case({7, 0, 3}, {6, 4, 4, 1, 2, 2, 1}), weight_norm_case({}, {2, 2, 1}),
                                 weight_norm_case({5}, {17, 18, 3})}))

OpCase group_norm_case(const Lengths& lengths, int64_t channels, int32_t groups, double centre = 0) {
  const auto reference = [=](const ReferenceCall& a) {
    const int64_t size = channels / groups;
    Doubles y(a.x.size());
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      const int64_t count = a.layout.length(s) * size;
      for (int64_t first = 0; first < channels; first += size) {
        const auto at = [&](int64_t n) { return (a.layout.offset(s) + n / size) * channels + first + n % size; };
        double mean = 0, variance = 0;
        for (int64_t n = 0; n < count; ++n) mean += a.x[at(n)] / static_cast<double>(count);
        for (int64_t n = 0; n < count; ++n) variance += std::pow(a.x[at(n)] - mean, 2) / static_cast<double>(count);
        for (int64_t n = 0; n < count; ++n) {
          const int64_t c = first + n % size;
          y[at(n)] = (a.x[at(n)] - mean) / std::sqrt(variance + 1e-5) * a.parameters[0][c] + a.parameters[1][c];
        }
      }
    }
    return y;
  };
  return {.op = "group_norm",
          .x = random_sequences(kKey, lengths, channels, centre - 2, centre + 2),
          .parameters = {{"weight", random_array(kKey / "weight", {channels})},
                         {"bias", random_array(kKey / "bias", {channels})}},
          .run =
              [=](const OpCall& a) {
                return group_norm(a.ctx, a.x, {a.parameters[0], a.parameters[1], groups});
              },
          .reference = reference};
}

OpCases group_norm_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(group_norm_case(lengths, 18, 2));
  cases.push_back(group_norm_case({9, 0, 14}, 35, 35));
  cases.push_back(group_norm_case({270}, 3, 1, 30));
  cases.push_back(group_norm_case({37, 0, 5}, 1, 1));
  return cases;
}

DS_OP_TESTS(GroupNorm, group_norm_cases())
DS_OP_TESTS(LargeGroupNorm, (OpCases{group_norm_case({900, 30}, 70, 70)}))

// A convolution, a GroupNorm and a GELU. A GPU does not store the convolution of one sequence in inference.
OpCase conv1d_group_norm_case(const Lengths& lengths, const Conv1dShape& shape, int32_t groups) {
  OpCase c = conv1d_case(lengths, shape, true);
  const OpCase norm = group_norm_case({}, shape.out_channels, groups);
  for (const Operand& parameter : norm.parameters) c.parameters.push_back({"norm " + parameter.name, parameter.array});
  c.op = "";  // either of the two may refuse a foreign tensor
  c.run = [=](const OpCall& a) {
    const std::vector<Var>& p = a.parameters;
    return conv1d_group_norm(a.ctx, a.x, p[0], p[1], shape, {p[2], p[3], groups, Activation::gelu}, Storage::narrow);
  };
  c.reference = [=, product = c.reference, normalize = norm.reference](const ReferenceCall& a) {
    Lengths frames;
    for (const int32_t length : a.layout.lengths()) frames.push_back(shape.output_frames(length));
    Doubles y = normalize({a.mode, Layout(frames), product(a), {a.parameters[2], a.parameters[3]}});
    for (double& value : y) value = gelu_of(value);
    return y;
  };
  return c;
}

OpCases conv1d_group_norm_cases() {
  return {conv1d_group_norm_case({64, 0, 129}, {1, 8, 10, 5}, 2), conv1d_group_norm_case({700}, {1, 24, 3, 1}, 3),
          conv1d_group_norm_case({65}, {8, 8, 3, 2}, 1)};
}

DS_NARROW_OP_TESTS(GroupNorm,
                   (OpCases{group_norm_case(tile_edge_lengths(), 24, 2), group_norm_case({65, 63}, 8, 8, 9)}))
DS_OP_TESTS(Conv1dGroupNorm, conv1d_group_norm_cases())
DS_NARROW_OP_TESTS(Conv1dGroupNorm, conv1d_group_norm_cases())

OpCase gelu_case(const Lengths& lengths, int64_t width, double reach, float rate) {
  const auto reference = [=](const ReferenceCall& a) {
    const bool drops = a.mode == Mode::training && rate > 0;
    Doubles y;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      const uint64_t key = (sequence_key(s) / "drop").bits();
      for (uint32_t i = 0; i < a.layout.length(s) * width; ++i) {
        const double x = a.x[y.size()];
        const bool kept = kernels::dropout_keeps(key, i, kernels::dropout_threshold(rate));
        y.push_back(gelu_of(x) * (drops ? (kept ? 1 / (1.0 - rate) : 0) : 1));
      }
    }
    return y;
  };
  return {.op = "gelu",
          .x = random_sequences(kKey, lengths, width, -reach, reach),
          .run = [=](const OpCall& a) { return dropout(a.ctx, gelu(a.ctx, a.x), rate, "drop"); },
          .reference = reference,
          .tolerance = 1e-5};
}

OpCases gelu_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(gelu_case(lengths, 19, 4, 0.25F));
  for (const double reach : {0.01, 2.0, 30.0}) cases.push_back(gelu_case({11, 6}, 33, reach, 0));
  return cases;
}

DS_OP_TESTS(Gelu, gelu_cases())

}  // namespace
}  // namespace ds::test::conv1d_test
