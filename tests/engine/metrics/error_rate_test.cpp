#include "engine/metrics/error_rate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "common/error.h"
#include "common/random.h"
#include "tests/support/sclite.h"

namespace ds::error_rate_test {
namespace {

std::string random_letters(Random& random, int longest) {
  std::string letters(random.below(longest + 1), ' ');
  for (char& letter : letters) letter = static_cast<char>('a' + random.below(3));
  return letters;
}

std::string as_words(std::string_view letters) {
  std::string words;
  for (const char letter : letters) words += {letter, 'x', ' '};
  return words;
}

// Tries every alignment.
EditCounts best_alignment(std::string_view reference, std::string_view hypothesis) {
  if (reference.empty() || hypothesis.empty()) {
    return {0, std::ssize(reference), std::ssize(hypothesis), std::ssize(reference)};
  }
  EditCounts paired = best_alignment(reference.substr(1), hypothesis.substr(1));
  EditCounts deleted = best_alignment(reference.substr(1), hypothesis);
  EditCounts inserted = best_alignment(reference, hypothesis.substr(1));
  paired += {reference[0] != hypothesis[0], 0, 0, 1};
  deleted += {0, 1, 0, 1};
  inserted += {0, 0, 1, 0};
  return std::min({paired, deleted, inserted}, [](const EditCounts& a, const EditCounts& b) {
    return std::pair(a.errors(), a.substitutions) < std::pair(b.errors(), b.substitutions);
  });
}

TEST(ErrorRate, F21TotalsAreSummedBeforeTheyAreDivided) {
  ErrorCounts total = count_errors("red fox runs far", "red fox runs far");
  total += count_errors("go", "no");
  total += count_errors("", "um");
  EXPECT_EQ(total.words, (EditCounts{.substitutions = 1, .insertions = 1, .reference_length = 5}));
  EXPECT_EQ(total.characters, (EditCounts{.substitutions = 1, .insertions = 2, .reference_length = 15}));
  EXPECT_EQ(total.characters_with_spaces, (EditCounts{.substitutions = 1, .insertions = 2, .reference_length = 18}));
  EXPECT_DOUBLE_EQ(total.words.percent(), 40);
  EXPECT_DOUBLE_EQ(total.characters.percent(), 20);
}

TEST(ErrorRate, F21EmptyTextsGiveFiniteRates) {
  EXPECT_EQ(count_errors("", "").words.percent(), 0);
  EXPECT_EQ(count_errors("", "um er").words.percent(), 200);
  EXPECT_EQ(count_errors("a b", "").words, (EditCounts{.deletions = 2, .reference_length = 2}));
}

TEST(ErrorRate, CharactersAreCodePoints) {
  EXPECT_EQ(count_errors("é語😀", "è語😁").characters, (EditCounts{.substitutions = 2, .reference_length = 3}));
}

TEST(ErrorRate, SpacingCountsOnlyAsWordBoundaries) {
  EXPECT_EQ(count_errors("a b", " a \t b\n").characters_with_spaces, (EditCounts{.reference_length = 3}));
  const ErrorCounts joined = count_errors("a b", "ab");
  EXPECT_EQ(joined.words.errors(), 2);
  EXPECT_EQ(joined.characters.errors(), 0);
  EXPECT_EQ(joined.characters_with_spaces.errors(), 1);
}

TEST(ErrorRate, MatchesTheBestOfAllAlignments) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 300; ++trial) {
    const std::string reference = random_letters(random, 6), hypothesis = random_letters(random, 6);
    const EditCounts expected = best_alignment(reference, hypothesis);
    ASSERT_EQ(count_errors(reference, hypothesis).characters, expected) << reference << " / " << hypothesis;
    ASSERT_EQ(count_errors(as_words(reference), as_words(hypothesis)).words, expected);
  }
}

TEST(ErrorRate, TextsThatWouldTakeHoursAreRefused) {
  const std::string endless(300'000, 'a');
  EXPECT_EQ(count_errors(endless, "a").characters.deletions, 299'999);
  EXPECT_EQ(count_errors(endless, endless).characters.errors(), 0);
  EXPECT_THROW(count_errors(std::string(2'200'000, 'a'), std::string(1'000'000, 'b')), Error);
}

TEST(ErrorRate, ScliteNeverCountsFewerErrors) {
  DS_REQUIRE_SCLITE();
  Random random(RandomKey(2));
  std::vector<std::string> references, hypotheses;
  for (int trial = 0; trial < 300; ++trial) {
    references.push_back(as_words(random_letters(random, 12)));
    hypotheses.push_back(as_words(random_letters(random, 12)));
  }
  const std::vector<test::ScliteCounts> theirs = test::run_sclite(references, hypotheses);
  int same = 0;
  for (size_t i = 0; i < references.size(); ++i) {
    const EditCounts ours = count_errors(references[i], hypotheses[i]).words;
    ASSERT_EQ(ours.reference_length, theirs[i].reference_length());
    ASSERT_LE(ours.errors(), theirs[i].errors());
    if (ours.errors() != theirs[i].errors()) continue;
    ++same;
    EXPECT_EQ(ours.substitutions, theirs[i].substitutions);
    EXPECT_EQ(ours.deletions, theirs[i].deletions);
  }
  EXPECT_GT(same, 270);
}

}  // namespace
}  // namespace ds::error_rate_test
