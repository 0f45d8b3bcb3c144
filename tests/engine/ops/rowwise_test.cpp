// The ops with no parameters: hardtanh, dropout, log_softmax and transpose_rows.
#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ops/epilogue.h"
#include "engine/ops/hardtanh.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/transpose.h"
#include "kernels/base/dropout_mask.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::rowwise_test {
namespace {

constexpr RandomKey kKey(11);
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The awkward batches at an odd width, then widths on both sides of a vector's and a warp's.
OpCases at_awkward_sizes(OpCase (*make)(const Lengths&, int64_t)) {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(make(lengths, 19));
  for (const int64_t width : {1, 16, 33, 259}) cases.push_back(make({2, 3}, width));
  return cases;
}

OpCase hardtanh_case(const Lengths& lengths, int64_t width) {
  return {.op = "hardtanh",
          .x = random_sequences(kKey, lengths, width),
          .run = [](const OpCall& a) { return hardtanh(a.ctx, a.x, -0.25F, 0.5F); },
          .reference =
              [](const ReferenceCall& a) {
                Doubles y = a.x;
                for (double& value : y) value = std::clamp(value, -0.25, 0.5);
                return y;
              }};
}

DS_OP_TESTS(Hardtanh, at_awkward_sizes(hardtanh_case))
DS_NARROW_OP_TESTS(Hardtanh, OpCases{hardtanh_case(tile_edge_lengths(), 24)})
DS_OP_TESTS(LargeHardtanh, OpCases{hardtanh_case({201, 130}, 1312)})

TEST_P(OnEachDevice, HardtanhKeepsNanAndIsFlatAtItsEnds) {
  Context ctx(stream(), Mode::training);
  const Sequences x{{1}, {{1, 6}, {0, 20, 7, kNan, kInfinity, -kInfinity}}};
  const Gradient dx = Gradient::lazy(x.frames.shape);
  const Var y = hardtanh(ctx, x.on(stream(), dx), 0, 20);
  EXPECT_TRUE(within(y.value().to_host(stream()), {0, 20, 7, kNan, 20, 0}, 0));
  ctx.backward(y, 3);
  EXPECT_TRUE(within(dx.sum().to_host(stream()), {0, 0, 3, 0, 0, 0}, 0));
}

OpCase dropout_case(const Lengths& lengths, int64_t width) {
  static constexpr float kRate = 0.3F;
  const auto reference = [width](const ReferenceCall& a) {
    Doubles y = a.x;
    if (a.mode == Mode::inference) return y;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      const uint64_t key = (sequence_key(s) / "layer").bits();
      for (uint32_t i = 0; i < a.layout.length(s) * width; ++i) {
        const bool kept = kernels::dropout_keeps(key, i, kernels::dropout_threshold(kRate));
        y[a.layout.offset(s) * width + i] *= kept ? 1 / (1.0 - kRate) : 0;
      }
    }
    return y;
  };
  return {.op = "dropout",
          .x = random_sequences(kKey, lengths, width),
          .run = [](const OpCall& a) { return dropout(a.ctx, a.x, kRate, "layer"); },
          .reference = reference};
}

DS_OP_TESTS(Dropout, at_awkward_sizes(dropout_case))
DS_OP_TESTS(LargeDropout, OpCases{dropout_case(random_lengths(kKey, 33, 30), 800)})

TEST_P(OnEachDevice, DropoutMasksHaveTheRateAndAreIndependent) {
  constexpr int32_t kFrames = 200;
  constexpr int64_t kWidth = 100, kCount = kFrames * kWidth;
  const Sequences ones{{kFrames}, {{kFrames, kWidth}, Floats(kCount, 1)}};
  for (const float rate : {0.1F, 0.5F}) {
    const auto mask = [&](int32_t sequence, const char* layer) {
      Context ctx(stream(), Mode::training, {sequence_key(sequence)});
      return dropout(ctx, ones.on(stream()), rate, layer).value().to_host(stream());
    };
    const Floats first = mask(0, "a");
    const auto expect_both_dropped = [&](const Floats& other, int64_t shift, double chance) {
      double both = 0;
      for (int64_t i = 0; i < kCount; ++i) both += first[i] == 0 && other[(i + shift) % kCount] == 0 ? 1 : 0;
      EXPECT_NEAR(both / kCount, chance, 5 * std::sqrt(chance / kCount)) << "rate " << rate << ", shift " << shift;
    };
    expect_both_dropped(first, 0, rate);
    expect_both_dropped(first, 1, rate * rate);
    expect_both_dropped(first, kWidth, rate * rate);
    expect_both_dropped(mask(1, "a"), 0, rate * rate);
    expect_both_dropped(mask(0, "b"), 0, rate * rate);
  }
}

OpCase log_softmax_case(const Lengths& lengths, int64_t width) {
  return {.op = "log_softmax",
          .x = random_sequences(kKey, lengths, width, -6, 6),
          .run = [](const OpCall& a) { return log_softmax(a.ctx, a.x); },
          .reference = [width](const ReferenceCall& a) { return log_softmax_of_rows(a.x, width); }};
}

DS_OP_TESTS(LogSoftmax, at_awkward_sizes(log_softmax_case))
DS_OP_TESTS(LargeLogSoftmax, (OpCases{log_softmax_case({700, 411}, 29), log_softmax_case({9, 4}, 5003)}))

TEST_P(OnEachDevice, LogSoftmaxSurvivesExtremeScoresAndKeepsNanInItsRow) {
  Context ctx(stream(), Mode::inference);
  const Array x{{4, 3}, {500, 499, -500, -300, -301, -302, 1, kNan, 2, 0, -kInfinity, 1}};
  const Floats y = log_softmax(ctx, Var(x.on(stream()))).value().to_host(stream());
  EXPECT_TRUE(within(y, log_softmax_of_rows(widen(x.values), 3), 1e-4));
}

TEST_P(OnEachDevice, LogSoftmaxTakesAVocabularyOfAnySize) {
  Context ctx(stream(), Mode::inference);
  for (const int64_t classes : {513, 51866}) {
    Array x = random_array(kKey, {3, classes}, -6, 6);
    x.values[0] = -kInfinity;
    x.values[2 * classes - 1] = kNan;
    x.values.back() = 300;
    const Floats y = log_softmax(ctx, Var(x.on(stream()))).value().to_host(stream());
    EXPECT_TRUE(within(y, log_softmax_of_rows(widen(x.values), classes), 1e-4));
  }
}

OpCase transpose_case(const Lengths& lengths, int64_t outer, int64_t inner, Storage storage = Storage::narrow) {
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y;
    for (int64_t row = 0; row < a.layout.total(); ++row) {
      for (int64_t j = 0; j < inner; ++j) {
        for (int64_t i = 0; i < outer; ++i) y.push_back(a.x[(row * outer + i) * inner + j]);
      }
    }
    return y;
  };
  return {.op = "transpose_rows",
          .x = random_sequences(kKey, lengths, outer * inner),
          .run = [=](const OpCall& a) { return transpose_rows(a.ctx, a.x, outer, inner, storage); },
          .reference = reference};
}

DS_OP_TESTS(TransposeRows,
            at_awkward_sizes([](const Lengths& lengths, int64_t width) { return transpose_case(lengths, width, 3); }))
DS_NARROW_OP_TESTS(TransposeRows,
                   (OpCases{transpose_case(tile_edge_lengths(), 3, 8), transpose_case({9, 2}, 4, 6, Storage::both)}))
DS_OP_TESTS(LargeTransposeRows, OpCases{transpose_case({201, 130}, 41, 32)})

}  // namespace
}  // namespace ds::test::rowwise_test
