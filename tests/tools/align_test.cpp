// dsengine-data align, on phrases of tones.
#include "data/corpus/corpus.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::align_test {
namespace {

using ::testing::ElementsAre;

class AlignProgram : public ::testing::Test {
 protected:
  AlignProgram() {
    std::vector<float> samples(kToneRate);
    for (const char* phrase : {"abc de ab", "ed cb aca", "bad ace de", "cab bed ea", "dec ba ad"}) {
      const std::vector<float> tones = tones_for(phrase);
      starts.push_back(static_cast<double>(samples.size()) / kToneRate);
      samples.insert(samples.end(), tones.begin(), tones.end());
      ends.push_back(static_cast<double>(samples.size()) / kToneRate);
      samples.resize(samples.size() + 3 * kToneRate);
    }
    seconds = static_cast<double>(samples.size()) / kToneRate;
    audio = dir.write("set/talk.wav", wav_bytes(samples, {.sample_rate = kToneRate}));
  }

  Finished align(const Words& words, const std::string& name = "out/kept.csv") const {
    return run(Words{built("bin/dsengine-data"), "align", "--model-path", fixture("models/format1.safetensors"),
                     "--out", dir / name} +
               words);
  }
  data::Corpus kept(const std::string& name = "out/kept.csv") const {
    return data::Corpus::read({dir / name}, kToneRate, 1, [](const std::string& warning) { ADD_FAILURE() << warning; });
  }

  TempDir dir;
  std::string audio;
  std::vector<double> starts, ends;
  double seconds = 0;
};

TEST_F(AlignProgram, KeepsWhatWasSaidAsItIsWrittenAndAccountsForTheRest) {
  const std::string text =
      dir.write("book.txt", "Preface here.\n\n=Abc, \"de\" ab! Quite other words.\r\nBad ace—de. Dec ba ad");
  const Finished finished = align({audio, text, "--json", "--left-out", dir / "rest.csv"});
  ASSERT_THAT(finished, EndedWith(0));
  const data::Corpus corpus = kept();
  ASSERT_THAT(corpus.texts(), ElementsAre("=Abc, \"de\" ab!", "Bad ace—de.", "Dec ba ad"));
  for (int64_t i = 0; i < corpus.size(); ++i) {
    const data::Segment segment = *corpus[i].segment;
    EXPECT_NEAR(static_cast<double>(segment.first) / kToneRate, starts[2 * i] - 0.2, 0.2);
    EXPECT_NEAR(static_cast<double>(segment.first + segment.count) / kToneRate, ends[2 * i] + 0.2, 0.2);
  }
  EXPECT_THAT(read_file(dir / "out/kept.csv"), Mentions("\n../set/talk.wav,", "\" =Abc"));
  EXPECT_THAT(
      read_file(dir / "rest.csv"),
      Mentions("not_spoken,Preface here.,\n", "differs,Quite other words.,ed cb aca\n", "not_in_text,,cab bed ea\n"));
  const Json report = Json::parse(finished.out);
  EXPECT_NEAR(3600 * report["hours"].get<double>(), seconds, 0.01);
  EXPECT_NEAR(3600 * report["kept"]["hours"].get<double>(), corpus.seconds(), 0.01);
  EXPECT_EQ(report["left_out"]["differs"]["words"], 3);
  EXPECT_THAT(align({audio, text}), EndedWith(2, "--overwrite"));
}

TEST_F(AlignProgram, AWrongWordCostsOnlyItselfUnlessCutsMustBeAtPauses) {
  const std::string text = dir.write("a.txt", "abc de wrong ed cb aca bad ace de cab bed ea dec ba ad");
  ASSERT_THAT(align({audio, text, "--min-seconds", "0.2"}), EndedWith(0));
  EXPECT_THAT(kept().texts(), ElementsAre("abc de", "ed cb aca", "bad ace de", "cab bed ea", "dec ba ad"));
  ASSERT_THAT(align({audio, text, "--min-seconds", "0.2", "--cut-at", "pauses"}, "b.csv"), EndedWith(0));
  EXPECT_THAT(kept("b.csv").texts(), ElementsAre("ed cb aca", "bad ace de", "cab bed ea", "dec ba ad"));
}

TEST_F(AlignProgram, SubtitlesGiveWordsAndSpeakersWhateverTheirTimes) {
  dir.write(
      "set/talk.en.vtt",
      "WEBVTT\n\n01:00.000 --> 01:09.000\n<v Ann>abc de ab [music]\n\n01:02.000 --> 01:03.000\n<v Ann>ed cb aca\n\n"
      "01:04.000 --> 01:05.000\n<v Ben>bad ace de\n");
  dir.write("set/broken.wav", "no audio");
  dir.write("set/broken.txt", "abc");
  EXPECT_THAT(align({dir / "set", "--devices", "cpu:0,cpu:1"}, "kept.jsonl"),
              EndedWith(1, "broken.wav", "1 of 2 recordings"));
  const data::Corpus corpus = kept("kept.jsonl");
  ASSERT_THAT(corpus.texts(), ElementsAre("abc de ab", "ed cb aca", "bad ace de"));
  EXPECT_EQ(corpus[2].speaker, "Ben");
}

TEST_F(AlignProgram, AnotherRecordingsTextGivesNoManifest) {
  const std::string text = dir.write("other.txt", "It was the best of times");
  EXPECT_THAT(align({audio, text}), EndedWith(1, "only 0%", "no piece is kept"));
  EXPECT_FALSE(std::filesystem::exists(dir / "out/kept.csv"));
  EXPECT_THAT(align({audio}), EndedWith(2, "its text"));
  EXPECT_THAT(align({audio, text, "--min-seconds", "9", "--max-seconds", "8"}), EndedWith(2, "--min-seconds"));
}

}  // namespace
}  // namespace ds::test::align_test
