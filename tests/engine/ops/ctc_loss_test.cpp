#include "engine/ops/ctc_loss.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "tests/support/device/op_harness.h"

namespace ds::test::ctc_loss_test {
namespace {

constexpr RandomKey kKey(16);
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == -kInfinity ? a : a + std::log1p(std::exp(b - a));
}

// For each prefix of the target, the log-probability of having spelled it and ending in its last label or in a blank.
double reference_loss(const double* log_probs, int32_t frames, int64_t classes, const Labels& target, int32_t blank) {
  Doubles on_label(target.size() + 1, -kInfinity), on_blank = on_label;
  on_blank[0] = 0;
  for (int32_t t = 0; t < frames; ++t, log_probs += classes) {
    for (size_t n = target.size(); n > 0; --n) {
      double entering = log_add(on_label[n], on_blank[n - 1]);
      if (n > 1 && target[n - 1] != target[n - 2]) entering = log_add(entering, on_label[n - 1]);
      on_blank[n] = log_add(on_blank[n], on_label[n]) + log_probs[blank];
      on_label[n] = entering + log_probs[target[n - 1]];
    }
    on_blank[0] += log_probs[blank];
  }
  return -log_add(on_label.back(), on_blank.back());
}

OpCase ctc_case(const Lengths& lengths, int64_t classes, int32_t blank, const std::vector<Labels>& targets) {
  Sequences x = random_sequences(kKey, lengths, classes, -2, 2);
  const Doubles log_probs = log_softmax_of_rows(widen(x.frames.values), classes);
  x.frames.values.assign(log_probs.begin(), log_probs.end());
  const auto run = [=](const OpCall& a) {
    return ctc_loss(a.ctx, a.x, make_targets(std::span(targets).subspan(a.first_sequence, a.x.layout()->count())),
                    blank);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles losses(a.layout.count());
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      losses[s] =
          reference_loss(a.x.data() + a.layout.offset(s) * classes, a.layout.length(s), classes, targets[s], blank);
    }
    return losses;
  };
  return {.op = "ctc_loss", .note = "with blank " + std::to_string(blank), .x = x, .run = run, .reference = reference};
}

Labels random_target(RandomKey key, int64_t length, int64_t classes, int32_t blank) {
  Random random(key);
  Labels target(length);
  for (int32_t& label : target) label = static_cast<int32_t>((blank + 1 + random.below(classes - 1)) % classes);
  return target;
}

// Each target has `labels_per_frame` labels for each of its frames.
OpCase random_case(const Lengths& lengths, int64_t classes, int32_t blank, double labels_per_frame) {
  std::vector<Labels> targets;
  for (const int32_t length : lengths) {
    targets.push_back(random_target(kKey / targets.size(), std::lround(length * labels_per_frame), classes, blank));
  }
  return ctc_case(lengths, classes, blank, targets);
}

OpCases ctc_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(random_case(lengths, 5, 0, 0.5));
  for (const int32_t blank : {2, 4}) cases.push_back(random_case({9, 14}, 5, blank, 0.4));
  cases.push_back(random_case({40, 3}, 37, 0, 0.5));
  cases.push_back(ctc_case({4, 1}, 3, 0, {{}, {}}));
  cases.push_back(ctc_case({3}, 1, 0, {{}}));
  cases.push_back(ctc_case({3, 5}, 4, 0, {{1, 2, 3}, {1, 1, 1}}));                        // exact fits
  cases.push_back(ctc_case({2, 6, 4, 0}, 4, 0, {{1, 2, 3}, {2, 2, 1}, {1, 1, 1}, {3}}));  // only the second fits
  return cases;
}

// Float log-probabilities near -2000 are 1e-4 apart, and each frame rounds them again.
OpCase with_long_sums(OpCase c) {
  c.tolerance = 5e-3;
  return c;
}

DS_OP_TESTS(CtcLoss, ctc_cases())
DS_OP_TESTS(LargeCtcLoss, (OpCases{with_long_sums(random_case(random_lengths(kKey, 33, 300), 29, 0, 0.3)),
                                   with_long_sums(random_case({1500, 20}, 29, 28, 0.75)),
                                   with_long_sums(random_case({50, 31}, 4001, 0, 0.4))}))

TEST_P(OnEachDevice, CtcLossTakesMoreStatesThanABlockHasThreads) {
  expect_matches_definition(stream(), {with_long_sums(random_case({560}, 29, 0, 0.92))});
}

TEST_P(OnEachDevice, CtcLossSumsOverEveryAlignment) {
  constexpr int32_t kFrames = 5, kClasses = 3, kPaths = 243;
  for (int32_t blank = 0; blank < kClasses; ++blank) {
    const Floats log_probs = ctc_case({kFrames}, kClasses, blank, {{}}).x.frames.values;
    std::map<Labels, double> probability_of;
    for (int32_t path = 0; path < kPaths; ++path) {
      Labels text;
      double log_probability = 0;
      for (int32_t t = 0, rest = path, previous = blank; t < kFrames; ++t, rest /= kClasses) {
        const int32_t label = rest % kClasses;
        if (label != blank && label != previous) text.push_back(label);
        log_probability += log_probs[t * kClasses + label];
        previous = label;
      }
      probability_of[text] += std::exp(log_probability);
    }

    std::vector<Labels> texts;
    Doubles expected;
    Floats repeated;
    for (const auto& [text, probability] : probability_of) {
      EXPECT_LE(ctc_frames_needed(text), kFrames);
      texts.push_back(text);
      expected.push_back(-std::log(probability));
      repeated.insert(repeated.end(), log_probs.begin(), log_probs.end());
    }
    const Sequences x{Lengths(texts.size(), kFrames), {{std::ssize(texts) * kFrames, kClasses}, repeated}};
    Context ctx(stream(), Mode::inference);
    const Var losses = ctc_loss(ctx, x.on(stream()), make_targets(texts), blank);
    EXPECT_TRUE(close(losses.value().to_host(stream()), expected, 2e-6)) << "with blank " << blank;
  }
}

TEST_P(OnEachDevice, CtcLossIsFiniteExactlyWhenTheTargetFits) {
  for (int i = 0; i < 8; ++i) {
    const Labels target = random_target(kKey / i, 1 + i, 3, 0);
    const auto needed = static_cast<int32_t>(ctc_frames_needed(target));
    const Floats losses = run_training(stream(), ctc_case({needed, needed - 1}, 3, 0, {target, target})).y;
    EXPECT_TRUE(std::isfinite(losses[0]));
    EXPECT_EQ(losses[1], kInfinity);
  }
}

TEST_P(OnEachDevice, CtcLossTakesClassesOfZeroProbability) {
  OpCase c = ctc_case({5, 2}, 3, 0, {{1, 2}, {1}});
  for (const int frame : {1, 5, 6}) c.x.frames.values[frame * 3 + 1] = -std::numeric_limits<float>::infinity();
  expect_matches_definition(stream(), {c});
}

TEST_P(OnEachDevice, P4CtcLossKeepsNanInItsOwnSequence) {
  const OpCase clean = ctc_case({6, 4}, 4, 0, {{1, 2}, {3}});
  const TrainingRun expected = run_training(stream(), clean);
  for (const int element : {0, 2 * 4 + 1, 5 * 4 + 2}) {
    OpCase spoiled = clean;
    spoiled.x.frames.values[element] = std::numeric_limits<float>::quiet_NaN();
    const TrainingRun run = run_training(stream(), spoiled);
    EXPECT_TRUE(std::isnan(run.y[0])) << "for a NaN at " << element;
    EXPECT_EQ(run.y[1], expected.y[1]);
    EXPECT_TRUE(same_bits(std::span(run.results[0]).last(16), std::span(expected.results[0]).last(16)));
  }
}

}  // namespace
}  // namespace ds::test::ctc_loss_test
