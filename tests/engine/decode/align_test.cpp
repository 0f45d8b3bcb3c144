#include "engine/decode/align.h"

#include <gtest/gtest.h>

#include <cmath>

#include "common/random.h"

namespace ds::test::align_test {
namespace {

constexpr int32_t kClasses = 3, kBlank = 1;

// Tries every path.
std::optional<std::vector<Token>> brute_force(const std::vector<float>& log_probs, const std::vector<int32_t>& text) {
  const int64_t frames = std::ssize(log_probs) / kClasses;
  std::optional<std::vector<Token>> best;
  double best_score = -1e30;
  for (int64_t path = 0; path < std::llround(std::pow(kClasses, frames)); ++path) {
    std::vector<int32_t> spelt;
    std::vector<Token> spans;
    double score = 0;
    int32_t previous = kBlank;
    for (int64_t t = 0, rest = path; t < frames; ++t, rest /= kClasses) {
      const auto label = static_cast<int32_t>(rest % kClasses);
      const float log_prob = log_probs[t * kClasses + label];
      score += log_prob;
      if (label != kBlank && label != previous) {
        spelt.push_back(label);
        spans.push_back({label, t, t, log_prob});
      }
      if (label != kBlank)
        spans.back() = {label, spans.back().first_frame, t + 1, std::max(spans.back().log_prob, log_prob)};
      previous = label;
    }
    if (spelt != text || score <= best_score) continue;
    best_score = score;
    best = spans;
  }
  return best;
}

void expect_same(const std::vector<Token>& found, const std::vector<Token>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i].first_frame, expected[i].first_frame) << i;
    ASSERT_EQ(found[i].end_frame, expected[i].end_frame) << i;
    ASSERT_NEAR(std::exp(found[i].log_prob), std::exp(expected[i].log_prob), 2e-3) << i;
  }
}

std::vector<float> random_scores(Random& random, int64_t frames) {
  std::vector<float> log_probs(frames * kClasses);
  for (float& value : log_probs) value = static_cast<float>(random.uniform(-5, 0));
  return log_probs;
}

std::vector<int32_t> random_text(Random& random, int64_t length) {
  std::vector<int32_t> text(length);
  for (int32_t& label : text) label = 2 * static_cast<int32_t>(random.below(2));
  return text;
}

TEST(Align, EqualsBruteForce) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<float> log_probs = random_scores(random, random.below(7));
    const std::vector<int32_t> text = random_text(random, random.below(5));
    std::vector<Token> found = tokens_of(text);
    const auto expected = brute_force(log_probs, text);
    ASSERT_EQ(align_tokens(log_probs, {kClasses, kBlank}, found), expected.has_value()) << trial;
    if (expected) expect_same(found, *expected);
  }
}

TEST(Align, ATextFarPastTheLimitsIsFoundWhereItWasPlanted) {
  Random random(RandomKey(2));
  const std::vector<int32_t> text = random_text(random, 2000);
  CtcAligner aligner(text, kClasses, kBlank, {.states = 16, .frames = 20});
  std::vector<Token> planted;
  int64_t frames = 0;
  const auto say = [&](int32_t label, int64_t count) {
    std::vector<float> frame(kClasses, std::log(0.05F));
    frame[label] = std::log(0.9F);
    for (int64_t i = 0; i < count; ++i, ++frames) aligner.feed(frame);
  };
  for (const int32_t label : text) {
    say(kBlank, 1 + random.below(30));
    const int64_t first = frames;
    say(label, 1 + random.below(3));
    planted.push_back({label, first, frames, std::log(0.9F)});
  }
  expect_same(aligner.finish().value(), planted);
}

TEST(Align, APrunedPathStillSpellsTheText) {
  Random random(RandomKey(3));
  int finished = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const std::vector<int32_t> text = random_text(random, 20);
    CtcAligner aligner(text, kClasses, kBlank, {.states = 8, .frames = 6});
    aligner.feed(random_scores(random, 120));
    const auto spans = aligner.finish();
    for (size_t i = 0; spans && i < text.size(); ++i) {
      ASSERT_LT((*spans)[i].first_frame, (*spans)[i].end_frame);
      ASSERT_GE((*spans)[i].first_frame, i == 0 ? 0 : (*spans)[i - 1].end_frame + (text[i] == text[i - 1] ? 1 : 0));
    }
    finished += spans ? 1 : 0;
  }
  EXPECT_GT(finished, 50);
}

}  // namespace
}  // namespace ds::test::align_test
