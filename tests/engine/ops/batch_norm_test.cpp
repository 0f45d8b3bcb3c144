#include "engine/ops/batch_norm.h"

#include <cmath>

#include "tests/support/device/op_harness.h"

namespace ds::test::batch_norm_test {
namespace {

constexpr RandomKey kKey(14);
enum Place { kWeight, kBias, kRunningMean, kRunningVar };

struct Moments {
  Doubles mean, variance;
};

// The biased variance, in two passes.
Moments moments_of(const Doubles& x, size_t channels) {
  const double rows = static_cast<double>(x.size()) / static_cast<double>(channels);
  Moments m{Doubles(channels), Doubles(channels)};
  for (size_t i = 0; i < x.size(); ++i) m.mean[i % channels] += x[i] / rows;
  for (size_t i = 0; i < x.size(); ++i) m.variance[i % channels] += std::pow(x[i] - m.mean[i % channels], 2) / rows;
  return m;
}

Doubles reference_batch_norm(const ReferenceCall& a) {
  const std::vector<Doubles>& p = a.parameters;
  const size_t channels = p[kWeight].size();
  const Moments m = a.mode == Mode::training ? moments_of(a.x, channels) : Moments{p[kRunningMean], p[kRunningVar]};
  Doubles y(a.x.size());
  for (size_t i = 0; i < y.size(); ++i) {
    const size_t c = i % channels;
    y[i] = (a.x[i] - m.mean[c]) / std::sqrt(m.variance[c] + 1e-5) * p[kWeight][c] + p[kBias][c];
  }
  return y;
}

OpCase batch_norm_case(const Lengths& lengths, int64_t bins, int64_t channels, double centre = 0.5) {
  return {.op = "batch_norm",
          .x = random_sequences(kKey, lengths, bins * channels, centre - 2, centre + 2),
          .parameters = {{"weight", random_array(kKey / "weight", {channels}, -2, 2)},
                         {"bias", random_array(kKey / "bias", {channels})},
                         {"running_mean", random_array(kKey / "mean", {channels}, centre - 1, centre + 1), false},
                         {"running_var", random_array(kKey / "var", {channels}, 0.5, 2), false}},
          .run =
              [](const OpCall& a) {
                const std::vector<Var>& p = a.parameters;
                return batch_norm(a.ctx, a.x, {p[kWeight], p[kBias], p[kRunningMean], p[kRunningVar]});
              },
          .reference = reference_batch_norm};
}

OpCases batch_norm_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(batch_norm_case(lengths, 1, 19));
  cases.push_back(batch_norm_case({4, 3}, 5, 3));
  cases.push_back(batch_norm_case({1}, 7, 1));
  cases.push_back(batch_norm_case({40, 33}, 4, 33));
  // A variance from float sums of squares would be wrong in its first digit. Rounding the mean alone costs 3e-5.
  cases.push_back(batch_norm_case({30, 21}, 2, 5, 1000));
  cases.back().tolerance = 2e-4;
  return cases;
}

OpCases large_cases() {
  return {batch_norm_case({150, 51}, 81, 32), batch_norm_case(random_lengths(kKey, 33, 40), 1, 800)};
}

OpCase with_silu(OpCase c, Storage storage) {
  c.run = [storage](const OpCall& a) {
    const std::vector<Var>& p = a.parameters;
    return batch_norm(a.ctx, a.x, {p[kWeight], p[kBias], p[kRunningMean], p[kRunningVar]}, storage, Activation::silu);
  };
  c.reference = [](const ReferenceCall& a) {
    Doubles y = reference_batch_norm(a);
    for (double& value : y) value /= 1 + std::exp(-value);
    return y;
  };
  return c;
}

OpCases silu_cases(const Lengths& lengths) {
  return {with_silu(batch_norm_case(lengths, 1, 24), Storage::narrow),
          with_silu(batch_norm_case(lengths, 2, 4), Storage::both)};
}

DS_OP_TESTS(BatchNormWithSilu, silu_cases({7, 0, 3}))
DS_NARROW_OP_TESTS(BatchNormWithSilu, silu_cases(tile_edge_lengths()))
DS_OP_TESTS(BatchNorm, batch_norm_cases())
DS_OP_TESTS(LargeBatchNorm, large_cases())

TEST_P(OnEachDevice, BatchNormMovesRunningStatisticsTowardsTheUnbiasedOnes) {
  for (const OpCase& c : batch_norm_cases()) {
    SCOPED_TRACE(c.description());
    Doubles mean = widen(c.parameters[kRunningMean].array.values);
    Doubles variance = widen(c.parameters[kRunningVar].array.values);
    const double rows = static_cast<double>(c.x.frames.values.size()) / static_cast<double>(mean.size());
    const Moments batch = moments_of(widen(c.x.frames.values), mean.size());
    for (size_t i = 0; rows >= 2 && i < mean.size(); ++i) {
      mean[i] = 0.9 * mean[i] + 0.1 * batch.mean[i];
      variance[i] = 0.9 * variance[i] + 0.1 * batch.variance[i] * rows / (rows - 1);
    }
    const TrainingRun run = run_training(stream(), c);
    EXPECT_TRUE(close(run.results[1 + kRunningMean], mean, 1e-6));
    EXPECT_TRUE(close(run.results[1 + kRunningVar], variance, 1e-6));
  }
}

TEST_P(OnEachDevice, BatchNormOfAConstantIsItsBias) {
  OpCase c = batch_norm_case({9, 4}, 1, 1);
  c.x.frames.values.assign(13, 20.1F);
  EXPECT_TRUE(within(run_training(stream(), c).y, Doubles(13, c.parameters[kBias].array.values[0]), 1e-3));
}

}  // namespace
}  // namespace ds::test::batch_norm_test
