#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/ops/attractor_scores.h"
#include "engine/ops/bce_pit_loss.h"
#include "tests/support/device/op_harness.h"
#include "tests/support/errors.h"

namespace ds::test::diarization_ops_test {
namespace {

constexpr RandomKey kKey(57);

// Tries every permutation.
double brute_force_loss(const double* logits, int64_t width, const Labels& masks, int32_t speakers, int32_t delay) {
  std::vector<int> order(speakers);
  std::iota(order.begin(), order.end(), 0);
  double least = std::numeric_limits<double>::infinity();
  do {
    double sum = 0;
    for (int64_t t = delay; t < std::ssize(masks); ++t) {
      for (int32_t i = 0; i < speakers; ++i) {
        const double z = logits[t * width + i];
        sum += std::log1p(std::exp((masks[t - delay] >> order[i] & 1) != 0 ? -z : z));
      }
    }
    least = std::min(least, sum);
  } while (std::next_permutation(order.begin(), order.end()));
  return least / std::max(speakers, 1);
}

// Each speaker talks alone in one of the first frames. Two with the same labels would tie, and a tie has no gradient.
Labels random_masks(RandomKey key, int32_t frames, int32_t speakers) {
  Random random(key);
  Labels masks(frames);
  for (int32_t t = 0; t < frames; ++t)
    masks[t] = t < speakers ? 1 << t : static_cast<int32_t>(random.below(int64_t{1} << speakers));
  return masks;
}

OpCase pit_case(RandomKey key, const Lengths& lengths, int32_t width, const Lengths& speakers, int32_t delay) {
  std::vector<Labels> masks;
  masks.reserve(lengths.size());
  for (size_t s = 0; s < lengths.size(); ++s) masks.push_back(random_masks(key / s, lengths[s], speakers[s]));
  const auto run = [=](const OpCall& a) {
    const int32_t count = a.x.layout()->count();
    return bce_pit_loss(a.ctx, a.x, make_targets(std::span(masks).subspan(a.first_sequence, count)),
                        std::span(speakers).subspan(a.first_sequence, count), delay);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles losses(a.layout.count());
    for (int32_t s = 0; s < a.layout.count(); ++s)
      losses[s] = brute_force_loss(a.x.data() + a.layout.offset(s) * width, width, masks[s], speakers[s], delay);
    return losses;
  };
  return {.op = "bce_pit_loss",
          .note = "with delay " + std::to_string(delay),
          .x = random_sequences(key, lengths, width, -4, 4),
          .run = run,
          .reference = reference};
}

OpCases pit_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches())
    cases.push_back(pit_case(kKey, lengths, 2, Lengths(lengths.size(), 2), 0));
  cases.push_back(pit_case(kKey, {12, 3, 40, 2}, 3, {3, 3, 3, 3}, 3));
  cases.push_back(pit_case(kKey, {9, 5, 7, 11, 6}, 4, {2, 0, 4, 1, 3}, 1));
  cases.push_back(pit_case(kKey, {300}, 1, {1}, 0));
  return cases;
}

DS_OP_TESTS(BcePitLoss, pit_cases())

Floats losses_of(Stream& stream, const OpCase& c) {
  Context ctx(stream, Mode::inference);
  return c.run({ctx, c.x.on(stream), {}, 0}).value().to_host(stream);
}

TEST_P(OnEachDevice, BcePitLossEqualsBruteForceForOneToSixSpeakers) {
  for (int32_t speakers = 1; speakers <= 6; ++speakers) {
    const Lengths lengths = random_lengths(kKey / speakers, 24, 20);
    const OpCase c = pit_case(kKey / speakers, lengths, speakers, Lengths(lengths.size(), speakers), speakers % 3);
    EXPECT_TRUE(close(losses_of(stream(), c),
                      c.reference({Mode::inference, Layout(lengths), widen(c.x.frames.values), {}}), 1e-6))
        << "for " << speakers << " speakers";
  }
}

TEST_P(OnEachDevice, BcePitLossFindsOneOrderAmongThoseOfThirtyOneSpeakers) {
  constexpr int32_t kSpeakers = 31, kFrames = 40;
  const Labels masks = random_masks(kKey, kFrames, kSpeakers);
  std::vector<int> order(kSpeakers);
  std::iota(order.begin(), order.end(), 0);
  Random(kKey).shuffle(order);
  Sequences x{{kFrames}, {{kFrames, kSpeakers}, {}}};
  for (const int32_t mask : masks) {
    for (const int speaker : order) x.frames.values.push_back((mask >> speaker & 1) != 0 ? 3 : -3);
  }
  Context ctx(stream(), Mode::inference);
  const Var loss = bce_pit_loss(ctx, x.on(stream()), make_targets({&masks, 1}), Lengths{kSpeakers});
  EXPECT_TRUE(close(loss.value().to_host(stream()), {kFrames * std::log1p(std::exp(-3.0))}, 1e-6));
}

TEST_P(OnEachDevice, P4BcePitLossKeepsNanInItsOwnSequence) {
  OpCase c = pit_case(kKey, {6, 4}, 3, {3, 3}, 0);
  const TrainingRun clean = run_training(stream(), c);
  c.x.frames.values[7] = std::numeric_limits<float>::quiet_NaN();
  const TrainingRun spoiled = run_training(stream(), c);
  EXPECT_TRUE(std::isnan(spoiled.y[0]));
  EXPECT_EQ(spoiled.y[1], clean.y[1]);
  EXPECT_TRUE(same_bits(std::span(spoiled.results[0]).last(12), std::span(clean.results[0]).last(12)));
}

TEST_P(OnEachDevice, M5BcePitLossNamesTargetsThatDoNotFit) {
  Context ctx(stream(), Mode::inference);
  const Var logits = random_sequences(kKey, {500, 125}, 2).on(stream());
  const auto error_for = [&](const std::vector<Labels>& masks, const Lengths& speakers) {
    return error_of([&] { bce_pit_loss(ctx, logits, make_targets(masks), speakers); });
  };
  EXPECT_THAT(error_for({Labels(500), Labels(500)}, {2, 2}),
              Mentions("bce_pit_loss", "sequence 1", "125 output frames", "500 label frames"));
  EXPECT_THAT(error_for({Labels(500)}, {2, 2}), Mentions("2 sequences", "1 targets"));
  EXPECT_THAT(error_for({Labels(500), Labels(125)}, {3, 2}), Mentions("3 speakers", "the output has 2"));
  EXPECT_THAT(error_for({Labels(500), Labels(125, 4)}, {2, 2}), Mentions("2 speakers", "0b100"));
}

OpCase scores_case(const Lengths& lengths, int64_t width, int64_t count) {
  const auto run = [=](const OpCall& a) {
    const Var& all = a.parameters[0];
    const int64_t sequences = a.x.layout()->count();
    if (sequences == all.rows()) return attractor_scores(a.ctx, a.x, all);
    return attractor_scores(a.ctx, a.x, Var(all.value().slice(a.first_sequence * all.cols(), {sequences, all.cols()})));
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      for (int64_t t = a.layout.offset(s); t < a.layout.offset(s + 1); ++t) {
        for (int64_t k = 0; k < count; ++k)
          y.push_back(dot(&a.x[t * width], &a.parameters[0][(s * count + k) * width], width));
      }
    }
    return y;
  };
  return {.op = "attractor_scores",
          .x = random_sequences(kKey, lengths, width),
          .parameters = {{"attractors", random_array(kKey / "attractors", {std::ssize(lengths), count * width})}},
          .run = run,
          .reference = reference};
}

OpCases scores_cases() {
  OpCases cases{scores_case({19, 4}, 37, 2)};
  for (const Lengths& lengths : awkward_batches()) cases.push_back(scores_case(lengths, 5, 3));
  return cases;
}

DS_OP_TESTS(AttractorScores, scores_cases())

}  // namespace
}  // namespace ds::test::diarization_ops_test
