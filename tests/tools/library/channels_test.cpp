#include <nlohmann/json.hpp>

#include "tests/support/ffmpeg.h"
#include "tests/tools/library/library_test.h"
#include "tests/tools/support/process.h"

namespace ds::test::channels_test {
namespace {

class TwoChannels : public LibraryTest {
 protected:
  // Each phrase starts at its time, in seconds.
  static std::vector<float> side(const std::vector<std::pair<double, std::string>>& phrases, float gain = 1) {
    std::vector<float> samples(size_t{7} * kToneRate);
    for (const auto& [start, text] : phrases) {
      auto to = samples.begin() + static_cast<int64_t>(start * kToneRate);
      for (const float sample : tones_for(text)) *to++ = gain * sample;
    }
    return samples;
  }
  std::string stereo(const std::string& name, const std::vector<float>& left, const std::vector<float>& right) const {
    std::vector<float> both;
    for (size_t i = 0; i < left.size(); ++i) both.insert(both.end(), {left[i], right[i]});
    return dir.write(name, wav_bytes(both, {.sample_rate = kToneRate, .channels = 2}));
  }
  Finished transcribe(const Words& words) const {
    return run(Words{built("bin/dsengine-transcribe"), "--devices", "cpu", "--model-path", tone_model} + words);
  }

  const std::string call = stereo("call.wav", side({{0.5, "ab cd"}, {4, "cab"}}), side({{0.8, "ed cb aca"}}));
};

TEST_F(TwoChannels, ACallIsTranscribedApartTurnByTurn) {
  EXPECT_EQ(transcribe({call}).out, "Channel 0: ab cd\nChannel 1: ed cb aca\nChannel 0: cab\n");
  EXPECT_EQ(transcribe({run_ffmpeg(call, "-c:a alac", dir / "call.m4a")}).out,
            transcribe({call, "--channels", "each"}).out);
  const auto json = nlohmann::json::parse(transcribe({call, "--format", "json"}).out);
  EXPECT_EQ(json["text"], "ab cd ed cb aca cab");
  EXPECT_EQ(json["words"][2]["channel"], 1);
  EXPECT_LT(json["words"][2]["start"], json["words"][1]["end"]);
  EXPECT_THAT(transcribe({call, "--format", "ctm"}).out,
              testing::MatchesRegex("(call 1 [^\n]*\n){3}(call 2 [^\n]*\n){3}"));
  EXPECT_THAT(transcribe({call, "--format", "vtt"}).out,
              Mentions("<v Channel 0>ab cd\n\n00:00:00.", "<v Channel 1>ed cb aca"));
}

TEST_F(TwoChannels, AnEchoOfTheOtherSideIsNotSaidTwice) {
  std::vector<float> left = side({{0.5, "ab cd"}}), right = side({{4.5, "ed cb aca"}});
  const std::vector<float> left_echo = side({{0.7, "ab cd"}}, 0.03F), right_echo = side({{4.7, "ed cb aca"}}, 0.02F);
  for (size_t i = 0; i < left.size(); ++i) {
    left[i] += right_echo[i];
    right[i] += left_echo[i];
  }
  const std::string echoing = stereo("echo.wav", left, right);
  EXPECT_EQ(transcribe({echoing}).out, "Channel 0: ab cd\nChannel 1: ed cb aca\n");
  EXPECT_GT(transcribe({echoing, "--channels", "each"}).out.size(), transcribe({echoing}).out.size());
}

TEST_F(TwoChannels, AFilmsSurroundSoundIsMixed) {
  const auto film = run_ffmpeg(call, "-af 'pan=5.1|FC=c0|BL=c1'", dir / "film.wav");
  EXPECT_THAT(transcribe({film}).out, testing::Not(Mentions("Channel")));
}

TEST_F(TwoChannels, TheUserMayChoose) {
  EXPECT_EQ(transcribe({call, "--channels", "1"}).out, "ed cb aca\n");
  EXPECT_THAT(transcribe({call, "--channels", "mix", "--format", "json"}).out, testing::Not(Mentions("\"channel\"")));
  EXPECT_THAT(transcribe({call, "--channels", "2"}).err, Mentions("call.wav has no channel 2"));
  EXPECT_EQ(transcribe({call, "--channels", "left"}).status, 2);
  const std::string text = dir.write("right.txt", "ed cb aca");
  EXPECT_THAT(transcribe({call, "--channels", "1", "--align", text, "--format", "ctm"}).out, Mentions("call 2 0."));
  EXPECT_EQ(transcribe({call, "--channels", "each", "--align", text}).status, 2);
}

TEST_F(TwoChannels, ProgressThroughBothNeverGoesBack) {
  std::vector<double> shares;
  dsengine::Session session(dsengine::Model(tone_model), {.progress = [&](double share) {
                              shares.push_back(share);
                              return true;
                            }});
  session.transcribe(dsengine::Audio::from_file(call));
  ASSERT_FALSE(shares.empty());
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
  EXPECT_LE(shares.back(), 1);
}

TEST_F(TwoChannels, WithoutFfmpegWavAndFlacAreReadAndTheRestNameThePackage) {
  for (const int release : {58, 59, 60, 61, 62}) dir.write(fmt::format("lib/libavformat.so.{}", release), "no library");
  const std::string wav = wav_file("a.wav", tones_for("ab"));
  const Finished finished =
      run({"env", "LD_LIBRARY_PATH=" + (dir / "lib").string(), built("bin/dsengine-transcribe"), "--model-path",
           tone_model, wav, run_ffmpeg(wav, "", dir / "b.flac"), run_ffmpeg(wav, "", dir / "c.mp3")});
  EXPECT_EQ(finished.out, "a\tab\nb\tab\n");
  EXPECT_THAT(finished.err, Mentions("c.mp3 needs FFmpeg", "package libavformat"));
}

TEST_F(TwoChannels, ThoseThatCancelStillGiveTheWords) {
  const std::string inverted = stereo("inverted.wav", side({{1, "bad ace"}}), side({{1, "bad ace"}}, -1));
  EXPECT_EQ(transcribe({inverted}).out, "bad ace\n");
  EXPECT_EQ(transcribe({inverted, "--channels", "mix"}).out, "\n");
}

}  // namespace
}  // namespace ds::test::channels_test
