// Compressed audio and video, made and checked by the ffmpeg program.
#include <unistd.h>

#include <cstring>
#include <numbers>
#include <thread>

#include "common/random.h"
#include "data/audio/audio_file.h"
#include "data/audio/decoder.h"
#include "data/audio/media_file.h"
#include "tests/data/helpers.h"
#include "tests/support/ffmpeg.h"

namespace ds::data::media_test {
namespace {

namespace fs = std::filesystem;
using test::read_file;

class Media : public WithFiles {
 protected:
  // Syllables of a gliding tone over noise, so that no two stretches are alike.
  fs::path encoded(const std::string& name, const std::string& options, double seconds = 2) {
    std::vector<float> samples = hiss(static_cast<int64_t>(16000 * seconds), ++seed_);
    for (size_t i = 0; i < samples.size(); ++i) {
      const double t = static_cast<double>(i) / 16000;
      const double loudness = std::max(0.4 * std::sin(11 * t), 0.0);
      samples[i] = samples[i] / 50 + static_cast<float>(loudness * std::sin(2 * std::numbers::pi * (200 + 5 * t) * t));
    }
    return test::run_ffmpeg(folder_.write("source.wav", wav_bytes(samples)), options, folder_ / name);
  }
  std::vector<float> as_ffmpeg_decodes(const fs::path& path) const {
    const std::string bytes = read_file(test::run_ffmpeg(path, "-f f32le", folder_ / "decoded"));
    std::vector<float> samples(bytes.size() / sizeof(float));
    std::memcpy(samples.data(), bytes.data(), bytes.size());
    return samples;
  }
  // At its own rate, and checked against its probed length.
  static std::vector<float> whole(const fs::path& path) {
    const AudioInfo info = probe_audio(path);
    std::vector<float> samples = read_audio(path, info.sample_rate);
    EXPECT_EQ(std::ssize(samples), info.samples) << path;
    return samples;
  }
  static double seconds_of(const fs::path& path) {
    return static_cast<double>(whole(path).size()) / probe_audio(path).sample_rate;
  }
  std::string refusal(const std::string& name, const std::string& bytes) const {
    return error_of([&] { whole(folder_.write(name, bytes)); });
  }
  static std::vector<float> through_a_pipe(const std::string& bytes) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    const std::jthread writer([&] {
      EXPECT_EQ(write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
      close(ends[1]);
    });
    std::vector<float> samples;
    Decoder("pipe", ends[0], 0).decode(kToTheEnd, [&](std::span<const float> block) {
      samples.insert(samples.end(), block.begin(), block.end());
    });
    close(ends[0]);
    return samples;
  }

  static constexpr const char* kWithPictures = "-f lavfi -i color=s=32x32:r=5 -shortest -c:v mpeg4 -c:a aac";
  uint64_t seed_ = 0;
};

struct Encoding {
  const char* name;
  const char* options;
};
void PrintTo(const Encoding& encoding, std::ostream* out) { *out << encoding.name; }

class EachEncoding : public Media, public testing::WithParamInterface<Encoding> {};

INSTANTIATE_TEST_SUITE_P(
    Media, EachEncoding,
    testing::Values(Encoding{"cbr.mp3", ""}, Encoding{"vbr.mp3", "-q:a 7 -write_xing 0"},
                    Encoding{"a.m4a", "-aac_coder fast -b:a 24k"}, Encoding{"a.aac", "-aac_coder fast"},
                    Encoding{"a.ogg", ""}, Encoding{"a.opus", "-compression_level 0"},
                    Encoding{"a.webm", "-compression_level 0"}, Encoding{"a.wma", ""}, Encoding{"a.ts", "-c:a mp2"},
                    Encoding{"g722.wav", "-c:a g722"}, Encoding{"alac.m4a", "-c:a alac"}, Encoding{"a.caf", ""},
                    Encoding{"film.mkv", "-f lavfi -i color=s=32x32:r=2 -shortest -c:v mpeg4 -c:a ac3 -ar 32k"}));

TEST_P(EachEncoding, GivesFfmpegsSamplesWholeAndTheSameOnesInSegments) {
  const fs::path path = encoded(GetParam().name, GetParam().options, 60);
  const int rate = probe_audio(path).sample_rate;
  const std::vector<float> ours = whole(path);
  std::vector<float> theirs = as_ffmpeg_decodes(path);
  ASSERT_EQ(ours.size(), theirs.size());
  const size_t clip = size_t{30} * rate;
  EXPECT_LT(max_difference(std::span(ours).first(clip), std::span(theirs).first(clip)), 1e-6);
  for (size_t i = 0; i < ours.size(); ++i) theirs[i] -= ours[i];
  EXPECT_LT(rms(theirs), 0.05 * rms(ours));

  Random random(RandomKey(5));
  const int64_t length = std::ssize(ours), count = rate / 2;
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t first = trial % 6 == 0 ? length - count : length / 3 + random.below(2 * length / 3 - count);
    EXPECT_EQ(max_difference(read_audio_segment(path, rate, first, count), std::span(ours).subspan(first, count)), 0)
        << first;
  }
  // So a late segment does not cost the decoding of all that comes before.
  const ByteSource bytes(path);
  EXPECT_GT(open_media_file(bytes)->seek(length - count), length - 15 * int64_t{rate});
}

TEST_F(Media, AmrIsReadWithItsPauses) {
  std::string bytes = "#!AMR\n";
  for (int frame = 0; frame < 100; ++frame) bytes += '\x3C' + std::string(31, static_cast<char>(frame));
  const fs::path path = folder_.write("memo.amr", bytes);
  EXPECT_EQ(whole(path), as_ffmpeg_decodes(path));
  EXPECT_EQ(seconds_of(path), 2);
  const std::string pause(50, '\x7C');  // frames with no data
  EXPECT_EQ(seconds_of(folder_.write("call.amr", bytes + pause + bytes.substr(6))), 5);
}

TEST_F(Media, JoinedFilesAreReadWhole) {
  for (const std::string extension : {".mp3", ".ogg", ".opus", ".aac", ".flac"}) {
    const std::string joined = read_file(encoded("a" + extension, "", 2)) + read_file(encoded("b" + extension, "", 3));
    EXPECT_NEAR(seconds_of(folder_.write("joined" + extension, joined)), 5, 0.3) << extension;
  }
}

TEST_F(Media, AChangeOfRateOrChannelsKeepsThePace) {
  const std::string joined =
      read_file(encoded("a.mp3", "-ar 22050", 2)) + read_file(encoded("b.mp3", "-ar 44100 -ac 2", 3));
  const fs::path path = folder_.write("joined.mp3", joined);
  EXPECT_EQ(probe_audio(path).sample_rate, 22050);
  EXPECT_NEAR(seconds_of(path), 5, 0.2);
}

TEST_F(Media, StrayBytesAndTagsLoseNothing) {
  const std::string mp3 = read_file(encoded("a.mp3", "-q:a 5 -write_xing 0 -id3v2_version 0", 4));
  const std::string tag = std::string("ID3\3\0\0\0\0\1\0", 10) + std::string(128, '\0'), two_tags = tag + tag;
  for (const std::string& bytes :
       {two_tags + mp3, std::string(700, '\0') + mp3, mp3.substr(50), mp3 + tag,
        tag + read_file(encoded("a.flac", "", 4)), read_file(encoded("a.ogg", "", 4)) + "TAG" + std::string(125, ' ')})
    EXPECT_NEAR(seconds_of(folder_.write("stray", bytes)), 4, 0.2);
}

TEST_F(Media, APartCopiedOutOfALongerFileHasItsOwnLengthAndPlaces) {
  for (const std::string extension : {".flac", ".opus", ".mp3", ".m4a"}) {
    const fs::path source = encoded("long" + extension, "", 6);
    for (const char* range : {"-ss 3 -c copy", "-t 3 -c copy"}) {
      const fs::path part = test::run_ffmpeg(source, range, folder_ / ("part" + extension));
      const std::vector<float> samples = whole(part);
      EXPECT_NEAR(seconds_of(part), 3, 0.3) << extension << range;
      const int64_t first = std::ssize(samples) - 900;
      EXPECT_EQ(read_audio_segment(part, probe_audio(part).sample_rate, first, 900),
                std::vector(samples.begin() + first, samples.end()));
    }
  }
}

TEST_F(Media, F2ADownloadThatBrokeOffIsNamed) {
  for (const auto& [name, options] : {Encoding{"a.mp3", ""},
                                      {"a.m4a", ""},
                                      {"b.m4a", "-movflags faststart"},
                                      {"a.webm", ""},
                                      {"a.opus", ""},
                                      {"a.wma", ""},
                                      {"a.flac", ""}}) {
    const std::string bytes = read_file(encoded(name, options, 4));
    EXPECT_THAT(refusal(name, bytes.substr(0, bytes.size() / 2 + 7)), Mentions(name, "cut short"));
  }
}

TEST_F(Media, AVideoGivesItsSoundOrSaysThatItHasNone) {
  EXPECT_NEAR(seconds_of(encoded("film.mp4", kWithPictures)), 2, 0.1);
  const fs::path mute = test::run_ffmpeg(folder_ / "film.mp4", "-an -c copy", folder_ / "mute.mp4");
  EXPECT_THAT(error_of([&] { probe_audio(mute); }), Mentions("mute.mp4", "no sound track"));
}

TEST_F(Media, SoundKeepsItsPlaceInTheFilesTime) {
  const auto first_sound_after = [](const fs::path& path, double seconds) {
    const std::vector<float> samples = whole(path);
    const int rate = probe_audio(path).sample_rate;
    const auto from = samples.begin() + static_cast<int64_t>(seconds * rate);
    return static_cast<double>(std::find_if(from, samples.end(), [](float x) { return std::abs(x) > 0.05; }) -
                               samples.begin()) /
           rate;
  };
  for (const char* name : {"late.mp4", "late.mkv"}) {
    const fs::path late = encoded(name, "-f lavfi -i color=s=32x32:r=5:d=6 -c:v mpeg4 -c:a aac -af asetpts=PTS+3/TB");
    EXPECT_NEAR(first_sound_after(late, 0), 3, 0.1) << name;
  }
  const fs::path gap = encoded("gap.webm", "-af 'asetpts=PTS+gt(T\\,1)*4/TB'", 3);
  EXPECT_NEAR(seconds_of(gap), 7, 0.1);
  EXPECT_NEAR(first_sound_after(gap, 1.5), 5.15, 0.25);
}

TEST_F(Media, AFolderPrefersPlainAudioToAVideoOfItsName) {
  encoded("source.mp4", kWithPictures);
  folder_.write("source.txt", "words");
  const Corpus corpus = Corpus::read({folder_.path()}, 16000, 1, warn());
  ASSERT_EQ(corpus.rows(), 1);
  EXPECT_TRUE(corpus[0].audio.ends_with("source.wav"));
}

TEST_F(Media, AFileThatNamesOthersIsRefused) {
  const std::string other = encoded("private.aac", "");
  for (const std::string& list :
       {"ffconcat version 1.0\nfile " + other + '\n',
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nfile://" + other + "\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n" + other + '\n', other}) {
    EXPECT_THAT(refusal("list.m3u8", list), Mentions("list.m3u8", "not audio"));
    EXPECT_THAT(error_of([&] { probe_audio(AudioSource::of_bytes("upload", list)); }), Mentions("upload", "not audio"));
  }
}

TEST_F(Media, APipeIsReadToItsEnd) {
  const std::vector<float> clip = hiss(50000, 1);
  const std::string wav = wav_bytes(clip);
  for (const std::string& size : {std::string(4, '\0'), std::string(4, '\xFF'), std::string("\0\1\0\0", 4)})
    EXPECT_EQ(through_a_pipe(std::string(wav).replace(40, 4, size)), clip);
  EXPECT_EQ(through_a_pipe(wav + "LIST" + std::string("\4\0\0\0INFO", 8)), clip);
  EXPECT_EQ(through_a_pipe(wav_bytes(clip, {.bits = 24, .extensible = true, .list_chunk = true})), clip);
  for (const char* name : {"a.webm", "a.opus", "a.flac", "a.aac"}) {
    const fs::path path = encoded(name, "");
    EXPECT_EQ(through_a_pipe(read_file(path)), whole(path)) << name;
  }
}

TEST_F(Media, RandomDamageGivesAnErrorOrSamples) {
  Random random(RandomKey(6));
  for (const char* name : {"a.mp3", "a.m4a", "a.webm", "a.ogg", "a.flac"}) {
    const std::string sound = read_file(encoded(name, "", 0.5));
    for (int trial = 0; trial < 40; ++trial) {
      std::string bytes = sound;
      for (int i = 0; i < 3; ++i) bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
      try {
        EXPECT_FALSE(read_audio(AudioSource::of_bytes("upload", bytes), 16000).empty());
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), Mentions("upload"));
      }
    }
  }
}

}  // namespace
}  // namespace ds::data::media_test
