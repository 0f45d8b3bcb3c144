#include <sys/stat.h>

#include <set>

#include "data/audio/audio_file.h"
#include "data/audio/resample.h"
#include "tests/data/helpers.h"

namespace ds::data::audio_test {
namespace {

namespace fs = std::filesystem;

class Audio : public WithFiles {
 protected:
  std::vector<float> decode(const std::string& bytes) { return read_audio(folder_.write("clip.wav", bytes), 16000); }
  std::string refusal(const std::string& bytes) {
    return error_of([&] { probe_audio(folder_.write("clip.wav", bytes)); });
  }

  static constexpr size_t kRiffSizeAt = 4, kDataSizeAt = 40;
  const std::vector<float> clip_ = hiss(1001, 1);
};

TEST_F(Audio, F6WavVariantsGiveTheSameSamples) {
  EXPECT_EQ(decode(wav_bytes(clip_)), clip_);
  EXPECT_EQ(decode(wav_bytes(clip_, {.bits = 24, .extensible = true})), clip_);
  EXPECT_EQ(decode(wav_bytes(clip_, {.bits = 32, .tag = 3})), clip_);
  EXPECT_EQ(decode(wav_bytes(clip_, {.list_chunk = true})), clip_);
}

TEST_F(Audio, F6UnsupportedEncodingsAreRefusedByName) {
  EXPECT_THAT(refusal(wav_bytes(clip_, {.tag = 0x1234})), Mentions("clip.wav", "cannot decode", "0x1234"));
}

TEST_F(Audio, AWavIsReadWholeWhateverSlipItsHeaderMakes) {
  const std::string whole = wav_bytes(clip_);
  const auto with_sizes = [&](uint32_t riff, uint32_t data) {
    return std::string(whole)
        .replace(kRiffSizeAt, 4, reinterpret_cast<const char*>(&riff), 4)
        .replace(kDataSizeAt, 4, reinterpret_cast<const char*>(&data), 4);
  };
  const auto size = static_cast<uint32_t>(whole.size());
  for (const auto& [riff, data] : std::vector<std::pair<uint32_t, uint32_t>>{
           {size, size}, {size + 28, size - 8}, {size - 8, 3 * size}, {size - 8, 0}, {36, 0}, {636, 600}}) {
    EXPECT_EQ(decode(with_sizes(riff, data)), clip_) << riff << ' ' << data;
    EXPECT_EQ(probe_audio(folder_ / "clip.wav").samples, 1001);
  }
}

TEST_F(Audio, TagsAfterAWavAreNoSoundAndASecondWavIsNamed) {
  const std::string picture(2000, 'x');
  for (const std::string& tags :
       {std::string("id3 \xD0\x07\0\0", 8) + picture, "ID3\4" + picture, "TAG" + picture.substr(0, 125)})
    EXPECT_EQ(decode(wav_bytes(clip_) + tags), clip_);
  EXPECT_THAT(refusal(wav_bytes(clip_) + wav_bytes(clip_)), Mentions("clip.wav", "several WAV files"));
}

TEST_F(Audio, AWavInAnArchiveEndsWhereItSays) {
  const std::string first = "one " + wav_bytes(hiss(700, 2)) + "two ";
  const std::string archive = folder_.write("wav.ark", first + wav_bytes(clip_) + "three " + wav_bytes(clip_));
  EXPECT_EQ(read_audio(archive + ":4", 16000), hiss(700, 2));
  EXPECT_EQ(read_audio(fmt::format("{}:{}", archive, first.size()), 16000), clip_);
  EXPECT_THAT(error_of([&] { probe_audio(archive + ":5"); }), Mentions("wav.ark", "no WAV at byte 5"));
  EXPECT_THAT(error_of([&] { probe_audio(archive + ":x"); }), Mentions("does not exist"));
}

TEST_F(Audio, AStreamedWavIsReadToItsEnd) {
  for (const std::string& size : {std::string(4, '\0'), std::string(4, '\xFF'), std::string("\0\xF0\xFF\x7F", 4)}) {
    const std::string bytes = wav_bytes(clip_).replace(kRiffSizeAt, 4, size).replace(kDataSizeAt, 4, size);
    EXPECT_EQ(decode(bytes), clip_);
    EXPECT_EQ(probe_audio(folder_ / "clip.wav").samples, 1001);
  }
}

TEST_F(Audio, F2BadFilesAreNamedWithTheirCause) {
  EXPECT_THAT(refusal(""), Mentions("clip.wav", "is empty"));
  EXPECT_THAT(refusal(wav_bytes({})), Mentions("clip.wav", "no samples"));
  EXPECT_THAT(refusal("These words are not a recording."), Mentions("clip.wav", "not audio"));
  EXPECT_THAT(refusal(wav_bytes(clip_).substr(0, 1000)), Mentions("clip.wav", "cut short"));
  EXPECT_THAT(refusal(wav_bytes(clip_, {.sample_rate = 1})), Mentions("1 Hz"));
  EXPECT_THAT(error_of([&] { probe_audio(folder_ / "absent.wav"); }), Mentions("absent.wav", "does not exist"));
  EXPECT_THAT(error_of([&] { probe_audio(folder_.path()); }), Mentions("a folder"));
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_of([&] { probe_audio(folder_ / "pipe"); }), Mentions("not a regular file"));
}

TEST_F(Audio, F2SamplesMustBeFinite) {
  for (const float bad : {NAN, INFINITY, -1e30F}) {
    std::vector<float> samples = clip_;
    samples[800] = bad;
    EXPECT_THAT(error_of([&] { decode(wav_bytes(samples, {.bits = 32, .tag = 3})); }), Mentions("finite", "0.050 s"));
  }
}

TEST_F(Audio, NoPrefixOfAFileIsTakenForTheWhole) {
  const std::string bytes = wav_bytes(hiss(20, 1), {.extensible = true, .list_chunk = true});
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_THROW(decode(bytes.substr(0, size)), Error) << size;
}

TEST_F(Audio, ADamagedHeaderGivesAnErrorOrTheProbedLength) {
  Random random(RandomKey(3));
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = wav_bytes(hiss(50, 1));
    bytes[random.below(44)] = static_cast<char>(random.bits());
    const fs::path path = folder_.write("clip.wav", bytes);
    AudioInfo info;
    try {
      info = probe_audio(path);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), Mentions("clip.wav"));
      continue;
    }
    EXPECT_EQ(std::ssize(read_audio(path, info.sample_rate)), info.samples);
  }
}

TEST_F(Audio, AClipOverTheLimitIsRefusedButItsSegmentsAreRead) {
  const std::string streamed = wav_bytes({}, {.sample_rate = 1000}).replace(kDataSizeAt, 4, 4, '\xFF');
  const fs::path path = folder_.write("long.wav", streamed);
  fs::resize_file(path, streamed.size() + 2 * 1000 * 3601);
  EXPECT_THAT(error_of([&] { read_audio(path, 16000); }), Mentions("long.wav", "3600 s"));
  EXPECT_EQ(read_audio_segment(path, 1000, 3600500, 100).size(), 100);
}

TEST_F(Audio, ASegmentIsThatPartOfTheClip) {
  const fs::path path = folder_.write("clip.wav", wav_bytes(clip_));
  EXPECT_EQ(read_audio_segment(path, 16000, 900, 101), std::vector(clip_.begin() + 900, clip_.end()));
  EXPECT_THAT(error_of([&] { read_audio_segment(path, 16000, 900, 102); }), Mentions("ends before"));
}

TEST_F(Audio, F5ChannelsAreAveraged) {
  const std::vector<float> stereo{0.5, 0.25, -0.5, 0.5};
  EXPECT_THAT(decode(wav_bytes(stereo, {.channels = 2})), ElementsAre(0.375, 0));
}

TEST_F(Audio, F5OtherRatesKeepTheirDurationAndTheirSound) {
  const std::vector<float> expected = tone(440, 8000);
  for (const int rate : {8000, 22050, 44100}) {
    const std::vector<float> samples = decode(wav_bytes(tone(440, rate / 2, rate), {.sample_rate = rate}));
    ASSERT_EQ(samples.size(), 8000);
    EXPECT_LT(max_difference(std::span(samples).subspan(500, 7000), std::span(expected).subspan(500, 7000)), 1e-3);
  }
}

TEST(Resample, F5ToneAboveTheNewNyquistRateIsRemoved) {
  const std::vector<float> samples = resample(tone(10000, 22050, 44100), 44100, 16000);
  EXPECT_LT(rms(std::span(samples).subspan(500, 7000)), 1e-4);
}

TEST(Resample, TinyClipsKeepAtLeastOneSample) {
  EXPECT_THAT(resample({}, 44100, 16000), IsEmpty());
  EXPECT_EQ(resample(hiss(1, 1), 44100, 16000).size(), 1);
  EXPECT_EQ(resample(hiss(3, 1), 8000, 16000).size(), 6);
}

// One utterance as other programs wrote it.
class RecordedFormats : public WithFiles {
 protected:
  void SetUp() override {
    DS_REQUIRE_REFERENCE();
    for (const fs::directory_entry& entry : fs::directory_iterator(samples_)) readable_.insert(entry.path().filename());
    ASSERT_GE(readable_.size(), 35);
  }

  const fs::path samples_ = test::reference("data/formats/audio");
  std::set<std::string> readable_;
};

TEST_F(RecordedFormats, LosslessOnesGiveTheSameSamples) {
  const std::vector<float> expected = read_audio(samples_ / "reference.wav", 16000);
  ASSERT_EQ(expected.size(), 65600);
  for (const char* name :
       {"sox_s24.flac", "sox_s24_extensible.wav", "sox_s24_plain.wav", "sox_s32_extensible.wav", "sox_f32.wav",
        "sox_f64.wav", "sox_rifx_bigendian.wav", "sox_streamed.wav", "sox_pcm_le.sph", "sox_pcm_be.sph",
        "ffmpeg_bext.wav", "ffmpeg_f32_extensible.wav", "ffmpeg_list_info.wav", "ffmpeg_rf64.wav",
        "ffmpeg_streamed.wav", "ffmpeg_streamed.flac", "flac_s16.flac", "sndfile_pcm.sph"}) {
    EXPECT_EQ(max_difference(read_audio(samples_ / name, 16000), expected), 0) << name;
  }
}

TEST_F(RecordedFormats, EachHoldsTheUtteranceAtItsProbedLength) {
  const std::vector<float> expected = read_audio(samples_ / "reference.wav", 16000);
  for (const std::string& name : readable_) {
    const AudioInfo info = probe_audio(samples_ / name);
    std::vector<float> samples = read_audio(samples_ / name, 16000);
    EXPECT_EQ(std::ssize(samples), resampled_length(info.samples, info.sample_rate, 16000)) << name;
    EXPECT_NEAR(info.seconds(), 4.1, 0.1) << name;
    if (name == "lame_cbr_16k.mp3") continue;  // with no Xing header, the encoder's delay stays in
    samples.resize(expected.size());
    double product = 0;
    for (size_t i = 0; i < expected.size(); ++i) product += samples[i] * expected[i];
    const bool has_second_voice = name == "sox_stereo_two_utterances.wav" || name == "sox_ulaw_2ch_8k.sph";
    EXPECT_GT(product / 65600 / rms(samples) / rms(expected), has_second_voice ? 0.5 : 0.9) << name;
  }
}

TEST_F(RecordedFormats, AVariableRateMp3WithNoLengthIsReadToItsEnd) {
  const std::string bytes = test::read_file(samples_ / "lame_vbr_stereo_44k_id3.mp3");
  const std::string streamed = bytes.substr(bytes.find("\xFF\xFB", bytes.find("Xing") + 200));
  const fs::path path = folder_.write("streamed.mp3", streamed);
  EXPECT_NEAR(probe_audio(path).seconds(), 4.15, 0.05);
  EXPECT_EQ(std::ssize(read_audio(path, 44100)), probe_audio(path).samples);
}

TEST_F(RecordedFormats, AnMp3IsProbedAndReadWithoutPrinting) {
  std::string bytes = test::read_file(samples_ / "ffmpeg_48k.mp3");
  const fs::path damaged = folder_.write("damaged.mp3", bytes.replace(bytes.size() / 2, 300, 300, 'x'));
  ::testing::internal::CaptureStderr();
  EXPECT_NEAR(probe_audio(samples_ / "lame_vbr_stereo_44k_id3.mp3").seconds(), 4.1, 0.05);
  EXPECT_THAT(error_of([&] { read_audio(damaged, 16000); }), Mentions("damaged.mp3", "damaged or cut short"));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST_F(RecordedFormats, F2HalfAFileIsNoticedWhereverTheFormatAllows) {
  for (const std::string& name : readable_) {
    const bool declares_no_length = name.ends_with("streamed.wav") || name == "lame_cbr_16k.mp3";
    if (declares_no_length) continue;
    const std::string bytes = test::read_file(samples_ / name);
    const fs::path half = folder_.write(name, bytes.substr(0, bytes.size() / 2));
    EXPECT_THAT(error_of([&] { probe_audio(half); }), Mentions(name, "cut short"));
  }
}

TEST_F(RecordedFormats, F2DamageInsideAFlacIsNoticed) {
  const fs::path path =
      folder_.write("a.flac", test::read_file(samples_ / "flac_s16.flac").replace(40000, 50, 50, 'x'));
  EXPECT_THAT(error_of([&] { read_audio(path, 16000); }), Mentions("a.flac", "damaged"));
}

TEST_F(RecordedFormats, EachCanBeReadInSegments) {
  for (const std::string& name : readable_) {
    const AudioInfo info = probe_audio(samples_ / name);
    EXPECT_EQ(read_audio_segment(samples_ / name, info.sample_rate, info.samples - 3000, 3000).size(), 3000) << name;
  }
}

}  // namespace
}  // namespace ds::data::audio_test
