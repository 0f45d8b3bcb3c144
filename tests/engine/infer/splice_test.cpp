#include "engine/infer/splice.h"

#include <gtest/gtest.h>

#include "common/random.h"

namespace ds::test::splice_test {
namespace {

// Labels under 50 start words. Each buffer moves each token by up to a frame, and may spell its last word otherwise.
TEST(Splice, OverlappingBuffersGiveEachWordOnce) {
  std::vector<bool> starts_word(100);
  std::fill_n(starts_word.begin(), 50, true);
  Random random(RandomKey(5));
  std::vector<Token> said;
  for (int64_t word = 0, frame = 1; word < 300; ++word) {
    for (int64_t i = 0, count = 1 + random.below(3); i < count; ++i, frame += 3)
      said.push_back({static_cast<int32_t>(i == 0 ? word % 50 : 50 + random.below(50)), frame, frame + 2});
  }
  Splice splice(starts_word);
  std::vector<Token> joined;
  for (int64_t due = 25; due < said.back().end_frame + 25; due += 25) {
    std::vector<Token> heard;
    for (Token token : said) {
      if (token.first_frame < due - 150 || token.first_frame >= due + 25) continue;
      delay({&token, 1}, random.below(3) - 1);
      const bool was_last = !joined.empty() && token.id == joined.back().id && token.id >= 50;
      if (was_last && token.first_frame <= joined.back().first_frame + 2 && due % 2 == 0) token.id = 149 - token.id;
      heard.push_back(token);
    }
    splice.drop_taken(heard);
    std::ranges::copy(splice.take_before(due, heard), std::back_inserter(joined));
  }
  EXPECT_EQ(ids_of(joined), ids_of(said));
}

}  // namespace
}  // namespace ds::test::splice_test
