#include "engine/infer/wordless_speech.h"

#include <gtest/gtest.h>

#include "models/open/open_model.h"
#include "tests/support/audio.h"
#include "tests/support/files.h"

namespace ds::test::wordless_speech_test {
namespace {

constexpr int kRate = 16000;

class WordlessSpeech : public ::testing::Test {
 protected:
  void add_pause(double seconds) { piece.samples.resize(piece.samples.size() + std::lround(seconds * kRate)); }
  void add_syllables(int seconds) {
    for (int i = 0; i < 5 * seconds; ++i) {
      std::ranges::copy(tone(200 + 170 * (i % 7), kRate / 5, kRate, i % 2 == 0 ? 0.3 : 0.03),
                        std::back_inserter(piece.samples));
    }
  }
  // The first frame of each token afterwards. All that is heard again has three tokens.
  std::vector<int64_t> filled(std::vector<Token> tokens, float log_prob = 0) {
    fill_in_wordless_speech(*model, piece, tokens, [&](const data::Piece& part) {
      heard.push_back(static_cast<double>(part.samples.size()) / kRate);
      return std::vector<Token>{{5, 1, 2, log_prob}, {6, 4, 5, log_prob}, {7, 8, 9, log_prob}};
    });
    std::vector<int64_t> frames(tokens.size());
    std::ranges::transform(tokens, frames.begin(), &Token::first_frame);
    return frames;
  }

  std::unique_ptr<Stream> cpu = kernels::open_stream(Device::cpu(), {});
  std::unique_ptr<Model> model = open_model(fixture("parakeet/tdt"), *cpu);  // its frames are of 80 ms
  data::Piece piece;
  std::vector<double> heard;
};

TEST_F(WordlessSpeech, ALostSentenceIsHeardAloneAndAPauseIsNot) {
  for (const int seconds : {2, 2, 2}) {
    add_syllables(seconds);
    add_pause(2);
  }
  const std::vector<Token> outer = {{1, 0, 25}, {2, 100, 125}};
  const std::vector<int64_t> frames = filled(outer);
  ASSERT_EQ(frames.size(), 5);
  EXPECT_NEAR(frames[1], 50, 2);
  EXPECT_TRUE(std::ranges::is_sorted(frames));
  ASSERT_EQ(heard.size(), 1);
  EXPECT_NEAR(heard[0], 2.2, 0.2);
  EXPECT_EQ(filled(outer, /*log_prob=*/-1).size(), 2);
}

TEST_F(WordlessSpeech, AnEmptyTextIsTriedWithoutItsSilence) {
  add_pause(0.8);
  EXPECT_TRUE(filled({}).empty());
  add_syllables(1);
  EXPECT_NEAR(filled({}).at(0), 10, 2);
}

}  // namespace
}  // namespace ds::test::wordless_speech_test
