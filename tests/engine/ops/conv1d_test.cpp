// The 1-D convolution and the ops around it: weight normalisation, GroupNorm and GELU.
#include "engine/ops/conv1d.h"

#include <cmath>
#include <numbers>

#include "engine/ops/epilogue.h"
#include "engine/ops/group_norm.h"
#include "kernels/base/dropout_mask.h"
#include "tests/support/device/op_harness.h"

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
    return conv1d(a.ctx, a.x, a.parameters[0], has_bias ? a.parameters[1] : Var(), shape);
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
          .run = [=](const OpCall& a) { return group_norm(a.ctx, a.x, a.parameters[0], a.parameters[1], groups); },
          .reference = reference};
}

OpCases group_norm_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(group_norm_case(lengths, 18, 2));
  cases.push_back(group_norm_case({9, 0, 14}, 35, 35));
  cases.push_back(group_norm_case({270}, 3, 1, 30));
  return cases;
}

DS_OP_TESTS(GroupNorm, group_norm_cases())
DS_OP_TESTS(LargeGroupNorm, (OpCases{group_norm_case({900, 30}, 70, 70)}))

OpCase gelu_case(const Lengths& lengths, int64_t width, double reach, float rate) {
  const auto reference = [=](const ReferenceCall& a) {
    const bool drops = a.mode == Mode::training && rate > 0;
    Doubles y;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      const uint64_t key = (sequence_key(s) / "drop").bits();
      for (uint32_t i = 0; i < a.layout.length(s) * width; ++i) {
        const double x = a.x[y.size()];
        const bool kept = kernels::dropout_keeps(key, i, kernels::dropout_threshold(rate));
        y.push_back(x * std::erfc(-x / std::numbers::sqrt2) / 2 * (drops ? (kept ? 1 / (1.0 - rate) : 0) : 1));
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
