#include "common/random.h"
#include "data/audio/audio_file.h"
#include "tests/data/helpers.h"

namespace ds::data::audio_stream_test {
namespace {

namespace fs = std::filesystem;

std::vector<float> read_in_blocks(const fs::path& path, int sample_rate, Random& random) {
  AudioStream stream(path, sample_rate);
  std::vector<float> joined;
  for (;;) {
    const int64_t count = 1 + random.below(5000);
    const std::vector<float> block = stream.read(count);
    joined.insert(joined.end(), block.begin(), block.end());
    if (std::ssize(block) < count) break;
  }
  EXPECT_THAT(stream.read(1), IsEmpty());
  return joined;
}

// Over ranges at the start, inside, across the end and beyond it.
double worst_range_error(const fs::path& path, int sample_rate, std::span<const float> whole, Random& random) {
  const int64_t length = std::ssize(whole);
  double worst = 0;
  for (const int64_t first : {int64_t{0}, random.below(length), random.below(length), length - 1, length, 9 * length}) {
    const int64_t count = 2 + random.below(3000), begin = std::min(first, length);
    const std::span<const float> expected = whole.subspan(begin, std::min(count, length - begin));
    worst = std::max(worst, max_difference(read_audio_range(path, sample_rate, first, count), expected));
  }
  return worst;
}

TEST(AudioStream, BlocksAndRangesAreThoseOfTheWholeRead) {
  const test::TempDir folder;
  Random random(RandomKey(3));
  for (const int file_rate : {8000, 11025, 16000, 44100, 48000, 15991}) {
    for (const int length : {1, 700, 40001}) {
      const fs::path path = folder.write("talk.wav", wav_bytes(hiss(length, 1), {.sample_rate = file_rate}));
      for (const int rate : {8000, 16000}) {
        SCOPED_TRACE(fmt::format("{} samples from {} to {} Hz", length, file_rate, rate));
        const std::vector<float> whole = read_audio(path, rate);
        EXPECT_EQ(max_difference(read_in_blocks(path, rate, random), whole), 0);
        EXPECT_LE(worst_range_error(path, rate, whole, random), rate == file_rate ? 0 : 1e-5);
      }
    }
  }
}

TEST(AudioStream, ReadsAFileThatIsTooLongForAClip) {
  const test::TempDir folder;
  std::vector<float> samples(3'601'000);
  samples.back() = 0.5;
  const fs::path path = folder.write("long.wav", wav_bytes(samples, {.sample_rate = 1000}));
  EXPECT_THAT(read_audio_range(path, 1000, 3'600'998, 5), ElementsAre(0, 0.5));
  EXPECT_THAT(error_of([&] { read_audio_range(path, 1000, 0, 3'601'000); }), Mentions("long.wav", "3600 s"));
}

TEST(AudioStream, EveryFormatGivesTheSamplesOfTheWholeRead) {
  DS_REQUIRE_REFERENCE();
  Random random(RandomKey(4));
  int files = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(test::reference("data/formats/audio"))) {
    const std::vector<float> whole = read_audio(entry.path(), 16000);
    ++files;
    EXPECT_EQ(max_difference(read_in_blocks(entry.path(), 16000, random), whole), 0) << entry.path();
    EXPECT_LE(worst_range_error(entry.path(), 16000, whole, random), 1e-5) << entry.path();
  }
  EXPECT_GE(files, 10);
}

}  // namespace
}  // namespace ds::data::audio_stream_test
