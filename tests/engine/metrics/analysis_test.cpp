#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "engine/metrics/bootstrap.h"

namespace ds::test::analysis_test {
namespace {

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

TEST(Alignment, SpellsBothTextsWithTheCountedErrors) {
  Random random(RandomKey(5));
  const auto sentence = [&] {
    std::string text;
    for (int64_t n = random.below(14); n > 0; --n) text += std::vector{"a ", "bé ", "é ", "語a "}[random.below(4)];
    return text;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string reference = sentence(), hypothesis = sentence();
    const ErrorCounts expected = count_errors(reference, hypothesis);
    for (const ErrorUnit unit : {ErrorUnit::word, ErrorUnit::character}) {
      EditCounts counts;
      std::string said, heard;
      for (const AlignedPair& pair : align_texts(reference, hypothesis, unit)) {
        const Edit edit = pair.edit();
        counts +=
            {edit == Edit::substitution, edit == Edit::deletion, edit == Edit::insertion, edit != Edit::insertion};
        said += pair.reference;
        heard += pair.hypothesis;
      }
      ASSERT_TRUE(counts == (unit == ErrorUnit::word ? expected.words : expected.characters))
          << reference << hypothesis;
      ASSERT_EQ(said, without_spaces(reference));
      ASSERT_EQ(heard, without_spaces(hypothesis));
    }
  }
}

TEST(Bootstrap, GivesTheBinomialIntervalForOneWordUtterances) {
  std::vector<EditCounts> units(2000, {.reference_length = 1});
  for (size_t i = 0; i < 400; ++i) units[i].substitutions = 1;
  const double half_width = 100 * 1.96 * std::sqrt(0.2 * 0.8 / 2000);
  const RateInterval interval = bootstrap_interval(units, 2000, RandomKey(1));
  EXPECT_NEAR(interval.low, 20 - half_width, 0.15);
  EXPECT_NEAR(interval.high, 20 + half_width, 0.15);
}

TEST(Bootstrap, DividesSumsAndNotRates) {
  // These pool to 1 error in 100 words, while the mean of their rates is 50%.
  std::vector<EditCounts> units(50, {.reference_length = 99});
  units.resize(100, {.deletions = 1, .reference_length = 1});
  const RateInterval interval = bootstrap_interval(units, 500, RandomKey(1));
  EXPECT_LT(interval.low, 1);
  EXPECT_GT(interval.high, 1);
  EXPECT_LT(interval.high, 2);
}

TEST(Bootstrap, APairedIntervalLeavesOutWhatTheSystemsShare) {
  Random random(RandomKey(8));
  std::vector<EditCounts> hard(300), one_more(300);
  const std::vector<EditCounts> perfect(300, {.reference_length = 20});
  for (size_t i = 0; i < hard.size(); ++i) {
    hard[i] = {.substitutions = random.below(15), .reference_length = 20};
    one_more[i] = {.substitutions = hard[i].substitutions, .insertions = 1, .reference_length = 20};
  }
  const RateInterval steady = paired_bootstrap_interval(hard, one_more, 200, RandomKey(1));
  EXPECT_NEAR(steady.low, -5, 1e-9);
  EXPECT_NEAR(steady.high, -5, 1e-9);
  const RateInterval alone = bootstrap_interval(hard, 200, RandomKey(1));
  const RateInterval paired = paired_bootstrap_interval(hard, perfect, 200, RandomKey(1));
  EXPECT_GT(alone.high - alone.low, 3);
  EXPECT_EQ(paired.low, alone.low);
  EXPECT_EQ(paired.high, alone.high);
}

}  // namespace
}  // namespace ds::test::analysis_test
