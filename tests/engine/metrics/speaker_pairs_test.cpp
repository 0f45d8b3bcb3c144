#include "engine/metrics/speaker_pairs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "common/error.h"
#include "common/random.h"

namespace ds::speaker_pairs_test {
namespace {

using Texts = std::vector<std::string>;
using Cost = std::pair<int64_t, int64_t>;  // errors, and then substitutions

// Of the pairs, where a place that a side does not have stands for an empty text.
Cost cost_of(const Texts& said, const Texts& heard, const std::vector<SpeakerPair>& pairs, ErrorUnit unit) {
  const auto text = [](const Texts& texts, int32_t place) {
    return place >= 0 && place < std::ssize(texts) ? texts[place] : "";
  };
  ErrorCounts errors;
  for (const auto [speaker, guess] : pairs) errors += count_errors(text(said, speaker), text(heard, guess));
  const EditCounts& counts = unit == ErrorUnit::word ? errors.words : errors.characters;
  return {counts.errors(), counts.substitutions};
}

Cost least_of_all_permutations(const Texts& said, const Texts& heard, ErrorUnit unit) {
  std::vector<int32_t> order(std::max(said.size(), heard.size()));
  std::iota(order.begin(), order.end(), 0);
  Cost least{std::numeric_limits<int64_t>::max(), 0};
  do {
    std::vector<SpeakerPair> pairs(order.size());
    for (int32_t i = 0; i < std::ssize(order); ++i) pairs[i] = {i, order[i]};
    least = std::min(least, cost_of(said, heard, pairs, unit));
  } while (std::next_permutation(order.begin(), order.end()));
  return least;
}

TEST(SpeakerPairs, AreTheBestOfAllPermutations) {
  Random random(RandomKey(1));
  const Texts words = {"a ", "b ", "ab ", "é "};
  const auto speakers = [&] {
    Texts texts(random.below(5));
    for (std::string& text : texts) {
      for (auto left = random.below(8); left > 0; --left) text += words[random.below(4)];
    }
    return texts;
  };
  for (int i = 0; i < 300; ++i) {
    const Texts said = speakers(), heard = speakers();
    const ErrorUnit unit = i % 3 == 0 ? ErrorUnit::character : ErrorUnit::word;
    const std::vector<SpeakerPair> pairs = pair_speakers(said, heard, unit);
    ASSERT_EQ(pairs.size(), std::max(said.size(), heard.size()));
    for (int32_t place = 0; place < std::ssize(said); ++place) ASSERT_EQ(pairs[place].reference, place);
    for (int32_t place = 0; place < std::ssize(heard); ++place)
      ASSERT_EQ(std::ranges::count(pairs, place, &SpeakerPair::hypothesis), 1);
    ASSERT_EQ(cost_of(said, heard, pairs, unit), least_of_all_permutations(said, heard, unit)) << i;
  }
}

// The errors are those that meeteval 0.4.3 documents for cp_word_error_rate().
TEST(SpeakerPairs, GiveTheErrorsOfMeeteval) {
  const auto errors = [](const Texts& said, const Texts& heard) {
    return cost_of(said, heard, pair_speakers(said, heard, ErrorUnit::word), ErrorUnit::word).first;
  };
  EXPECT_EQ(errors({"a b", "c d"}, {"a b", "c d", "e f"}), 2);
  EXPECT_EQ(errors({"a", "b", "c d"}, {"a", "b"}), 2);
  EXPECT_EQ(errors({"a", "b", "c"}, {"b", "c", "d", "a"}), 1);
  EXPECT_EQ(errors({"a b"}, {"z", "a e f"}), 3);
  EXPECT_EQ(errors({"a b", "k"}, {" ", "a e f"}), 3);
}

TEST(SpeakerPairs, OverAMillionAreRefused) {
  EXPECT_THROW(pair_speakers(Texts(1001), Texts(1000), ErrorUnit::word), Error);
}

}  // namespace
}  // namespace ds::speaker_pairs_test
