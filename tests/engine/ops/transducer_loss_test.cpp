#include "engine/ops/transducer_loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include "engine/ops/rearrange.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::transducer_loss_test {
namespace {

constexpr RandomKey kKey(20);
constexpr int64_t kWidth = 3;

LatticeRules rules_with(const Lengths& durations, int32_t classes = 4, int32_t blank = 3, float sigma = 0) {
  LatticeRules rules{.outputs = {classes, blank, static_cast<int32_t>(durations.size())}, .sigma = sigma};
  std::ranges::copy(durations, rules.outputs.durations);
  return rules;
}

// The sum over every path, one by one.
struct Paths {
  const LatticeRules& rules;
  bool as_rnnt;
  int32_t frames;
  const Labels& target;
  std::function<Doubles(int32_t t, int32_t u)> logits_at;

  double from(int32_t t, size_t u) const {
    const JointOutputs& outputs = rules.outputs;
    const Doubles logits = logits_at(t, static_cast<int32_t>(u));
    const Doubles p = log_softmax_of_rows({logits.begin(), logits.begin() + outputs.classes}, outputs.classes);
    const auto after = [&](bool writes, int32_t d) {
      if (t + d >= frames) return !writes && t + d == frames && u == target.size() ? std::exp(p[outputs.blank]) : 0;
      if (writes ? u == target.size() : d == 0) return 0.0;
      return std::exp(p[writes ? target[u] : outputs.blank]) * from(t + d, u + (writes ? 1 : 0));
    };
    if (as_rnnt) return after(true, 0) + after(false, 1);
    const Doubles q = log_softmax_of_rows({logits.begin() + outputs.classes, logits.end()}, outputs.duration_count);
    double sum = 0;
    for (int32_t j = 0; j < outputs.duration_count; ++j)
      sum += std::exp(q[j] - rules.sigma) * (after(true, outputs.durations[j]) + after(false, outputs.durations[j]));
    return sum;
  }
};

OpCase loss_case(const LatticeRules& rules, const Lengths& lengths, const std::vector<Labels>& targets,
                 float omega = 0) {
  const int64_t outputs = rules.outputs.classes + rules.outputs.duration_count;
  std::vector<int32_t> first_prediction = {0};
  for (const Labels& target : targets)
    first_prediction.push_back(first_prediction.back() + static_cast<int32_t>(target.size()) + 1);
  const auto run = [=](const OpCall& a) {
    const int32_t count = a.x.layout()->count();
    std::vector<int32_t> own(first_prediction[a.first_sequence + count] - first_prediction[a.first_sequence]);
    std::iota(own.begin(), own.end(), first_prediction[a.first_sequence]);
    const Var& all = a.parameters[0];
    const Var predictions = std::ssize(own) == all.rows() ? all : take_rows(a.ctx, all, own);
    return transducer_loss(a.ctx, {a.x, predictions, a.parameters[1], a.parameters[2]},
                           make_targets(std::span(targets).subspan(a.first_sequence, count)), rules, omega);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles losses(a.layout.count());
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      const auto logits_at = [&](int32_t t, int32_t u) {
        Doubles hidden(kWidth), logits = a.parameters[2];
        for (int64_t i = 0; i < kWidth; ++i) {
          hidden[i] = std::max(
              a.x[(a.layout.offset(s) + t) * kWidth + i] + a.parameters[0][(first_prediction[s] + u) * kWidth + i],
              0.0);
        }
        for (int64_t k = 0; k < outputs; ++k) logits[k] += dot(&a.parameters[1][k * kWidth], hidden.data(), kWidth);
        return logits;
      };
      const bool as_rnnt = rules.outputs.duration_count == 0 ||
                           (a.mode == Mode::training && Random(sequence_key(s) / "omega").uniform() < omega);
      losses[s] = -std::log(Paths{rules, as_rnnt, a.layout.length(s), targets[s], logits_at}.from(0, 0));
      if (rules.per_label) losses[s] /= static_cast<double>(std::max<size_t>(targets[s].size(), 1));
    }
    return losses;
  };
  return {.op = "transducer_loss",
          .note = fmt::format("with {} durations", rules.outputs.duration_count),
          .x = random_sequences(kKey, lengths, kWidth),
          .parameters = {{"predictions", random_array(kKey / 1, {first_prediction.back(), kWidth})},
                         {"weight", random_array(kKey / 2, {outputs, kWidth})},
                         {"bias", random_array(kKey / 3, {outputs})}},
          .run = run,
          .reference = reference};
}

OpCases loss_cases() {
  // With an empty text, and more labels than frames.
  const Lengths lengths = {4, 3, 1, 2};
  const std::vector<Labels> targets = {{1, 1}, {}, {2, 0, 1}, {0, 2, 2}};
  LatticeRules per_label = rules_with({0, 1, 3}, 19, 5, 0.05F);
  per_label.per_label = true;
  return {loss_case(rules_with({}), lengths, targets),
          loss_case(rules_with({0, 1, 2, 3, 4}, 4, 3, 0.02F), lengths, targets),
          loss_case(rules_with({0, 1, 2}), lengths, targets, 0.5F),
          loss_case(per_label, lengths, targets),
          loss_case(rules_with({1, 2}, 3, 0), {5, 1}, {{2, 1}, {}}),
          loss_case(rules_with({}), {}, {})};
}

DS_OP_TESTS(TransducerLoss, loss_cases())

TEST_P(OnEachDevice, P6ATransducersTargetThatNoPathSpellsHasAnInfiniteLossAndNoGradient) {
  const TrainingRun run = run_training(stream(), loss_case(rules_with({1, 2}), {2, 0}, {{0, 1}, {}}));
  EXPECT_EQ(run.y, Floats(2, INFINITY));
  for (const Floats& gradient : run.results) EXPECT_EQ(gradient, Floats(gradient.size(), 0));
}

// With one frame, the only path is the label and then the blank.
TEST_P(OnEachDevice, FastEmitAddsToTheGradientOfLabelsAlone) {
  constexpr float kLambda = 0.25F;
  const auto bias_gradient = [&](float lambda) {
    LatticeRules rules = rules_with({}, 2, 1);
    rules.fast_emit = lambda;
    OpCase c = loss_case(rules, {1}, {{0}});
    for (const size_t i : {1, 2}) std::ranges::fill(c.parameters[i].array.values, 0);
    const TrainingRun run = run_training(stream(), c);
    EXPECT_NEAR(run.y[0], 2 * std::log(2), 1e-6);
    return run.results[3][0] / run.dy[0];
  };
  EXPECT_NEAR(bias_gradient(0), (0.5 - 1) + 0.5, 1e-6);
  EXPECT_NEAR(bias_gradient(kLambda), (1 + kLambda) * (0.5 - 1) + 0.5, 1e-6);
}

// With every output as likely as any other, P is the number of paths over their common probability.
TEST_P(OnEachDevice, LargeTransducerLossOfParakeetsSizeIsRightInUnder50MiB) {
  constexpr int32_t kFrames = 200, kLabels = 100, kHidden = 640, kClasses = 8193;
  const auto trained = [&](const Array& array, LayoutPtr layout = nullptr) {
    return Var(array.on(stream()), std::move(layout), Gradient::into(Tensor::zeros(stream(), array.shape)));
  };
  for (const Lengths& durations : {Lengths{}, Lengths{0, 1, 2, 3, 4}}) {
    const int64_t outputs = kClasses + std::ssize(durations);
    const Joint joint{trained(random_array(kKey, {kFrames, kHidden}), make_layout({kFrames})),
                      trained(random_array(kKey / 1, {kLabels + 1, kHidden})),
                      trained({{outputs, kHidden}, Floats(outputs * kHidden)}), trained({{outputs}, Floats(outputs)})};
    const size_t before = stream().memory_use().in_use;
    Context ctx(stream(), Mode::training);
    const Var loss = transducer_loss(ctx, joint, make_targets(std::vector<Labels>{Labels(kLabels, 7)}),
                                     rules_with(durations, kClasses, kClasses - 1));
    ctx.backward(loss, 1);
    EXPECT_LT(stream().memory_use().peak_in_use - before, size_t{50} << 20);
    if (!durations.empty()) continue;
    const double paths = std::lgamma(kFrames + kLabels) - std::lgamma(kFrames) - std::lgamma(kLabels + 1);
    EXPECT_NEAR(loss.value().to_host(stream())[0], (kFrames + kLabels) * std::log(kClasses) - paths, 0.01);
    const Floats dbias = joint.bias.gradient().sum().to_host(stream());
    const double expected = double{kFrames + kLabels} / kClasses;
    EXPECT_NEAR(dbias[7], expected - kLabels, 0.01);
    EXPECT_NEAR(dbias.back(), expected - kFrames, 0.01);
  }
}

}  // namespace
}  // namespace ds::test::transducer_loss_test
