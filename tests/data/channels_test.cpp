#include "data/audio/audio_file.h"
#include "data/batching/survey.h"
#include "tests/data/helpers.h"

namespace ds::data::channels_test {
namespace {

using Samples = std::vector<float>;

// Six seconds of bursts with pauses between them, in a rhythm that `seed` chooses.
Samples talk(uint64_t seed) {
  Samples samples = hiss(96000, seed);
  Random random{RandomKey(seed)};
  for (size_t first = 0; first < samples.size(); first += 4000) {
    const float gain = random.below(5) < 3 ? 0.25F : 0;
    for (size_t i = first; i < first + 4000; ++i) samples[i] *= gain;
  }
  return samples;
}

Samples plus(Samples a, float gain, const Samples& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += gain * b[i];
  return a;
}

class Channels : public WithFiles {
 protected:
  std::filesystem::path stereo(const Samples& left, const Samples& right, const std::string& name = "two.wav") const {
    Samples both;
    for (size_t i = 0; i < left.size(); ++i) both.insert(both.end(), {left[i], right[i]});
    return folder_.write(name, wav_bytes(both, {.channels = 2, .bits = 32, .tag = 3}));
  }
  bool separate(const Samples& left, const Samples& right) const {
    return measure_channels(stereo(left, right)).are_separate();
  }

  const Samples one_ = talk(1), other_ = talk(2), hush_ = Samples(96000),
                line_noise_ = plus(hush_, 0.002F, hiss(96000, 3));
};

TEST_F(Channels, ThoseThatCancelGiveTheLouderInEveryKindOfRead) {
  const auto path = stereo(plus(line_noise_, -0.8F, one_), one_);
  EXPECT_EQ(read_audio(path, 16000), one_);
  const Samples part(one_.begin() + 8000, one_.begin() + 72000);
  EXPECT_EQ(read_audio_segment(path, 16000, 8000, 64000), part);
  EXPECT_EQ(read_audio_range(path, 16000, 8000, 64000), part);
  EXPECT_EQ(AudioStream(audible(path), 16000).read(96000), one_);
  EXPECT_LT(rms(read_audio(AudioSource(path).only(kPlainMix), 16000)), 0.2 * rms(one_));
}

TEST_F(Channels, OnlyVoicesThatDoNotReachEachOtherAreSeparate) {
  EXPECT_TRUE(separate(one_, other_));
  EXPECT_TRUE(separate(plus(line_noise_, 1, one_), plus(line_noise_, 0.1F, other_)));
  EXPECT_TRUE(separate(plus(one_, 0.01F, other_), plus(other_, 0.01F, one_)));
  EXPECT_FALSE(separate(plus(one_, 0.2F, other_), plus(other_, 0.2F, one_)));
  EXPECT_FALSE(separate(one_, one_));
  Samples echo = one_;
  std::rotate(echo.begin(), echo.end() - 4400, echo.end());
  EXPECT_FALSE(separate(one_, plus(other_, 0.3F, echo)));
  EXPECT_FALSE(separate(one_, plus(line_noise_, 0.05F, one_)));
  EXPECT_FALSE(separate(one_, line_noise_));
  EXPECT_FALSE(separate(hush_, hush_));
  EXPECT_EQ(measure_channels(stereo(one_, other_)).audible_channel(), -1);
}

TEST_F(Channels, ACorpusAndItsSurveyNameBothKinds) {
  stereo(one_, one_, "plain.wav");
  stereo(one_, plus(hush_, -1, one_), "inverted.wav");
  stereo(one_, other_, "call.wav");
  const Survey survey(read("audio,text\nplain.wav,a\ninverted.wav,b\ncall.wav,c\n"), /*decodes=*/true, 2);
  EXPECT_THAT(warnings_, testing::IsSupersetOf(
                             {Mentions("cancel", "line 3", "1 of 3"), Mentions("own voice", "line 4", "1 of 3")}));
  EXPECT_THAT(survey.corpus.skipped(), IsEmpty());
  EXPECT_THAT(survey.channel_notes->cancelling, ElementsAre(1));
  EXPECT_THAT(survey.channel_notes->separate, ElementsAre(2));
  EXPECT_EQ(read_samples(survey.corpus[1], 16000), one_);
}

}  // namespace
}  // namespace ds::data::channels_test
