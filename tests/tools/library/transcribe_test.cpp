#include <nlohmann/json.hpp>

#include "common/random.h"
#include "common/strings.h"
#include "tests/tools/library/library_test.h"
#include "tests/tools/support/process.h"
#include "tools/client/cues.h"
#include "tools/client/formats.h"

namespace ds::test::transcribe_test {
namespace {

using cli::Format;

class TranscribeProgram : public LibraryTest {
 protected:
  Words command() const { return {built("bin/dsengine-transcribe"), "--devices", "cpu", "--model-path", tone_model}; }
  Finished transcribe(const Words& words) const { return run(command() + words); }
  Finished piped(const std::string& file, const Words& words = {}) const {
    return run(Words{"sh", "-c", R"(cat "$0" | "$@" -)", file} + command() + words);
  }

  const std::string first = wav_file("set/one.wav", tones_for("ab cd")),
                    second = wav_file("set/more/two.WAV", tones_for("ed"));
};

TEST_F(TranscribeProgram, P6ABadFileIsNamedAndTheRestGoOn) {
  EXPECT_EQ(transcribe({first}).out, "ab cd\n");
  const std::string silent = wav_file("hush.wav", std::vector<float>(9000));
  const Finished finished = transcribe({first, dir.write("notes.wav", "no audio"), dir / "gone.wav", silent, second,
                                        wav_file("other/one.wav", tones_for("a"))});
  EXPECT_EQ(finished.out, "one\tab cd\nhush\t\ntwo\ted\n");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, Mentions("notes.wav", "gone.wav", "hush.wav: found no words", "other/one.wav", "3 of 6"));
}

TEST_F(TranscribeProgram, AFolderKeepsItsShapeInTheOutputFolder) {
  dir.write("set/one.txt", "no audio");
  dir.write("set/._one.wav", "what macOS leaves");
  const Finished finished = transcribe({dir / "set", "--format", "vtt", "--output-dir", dir / "out"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(read_file(dir / "out/one.vtt"), Mentions("WEBVTT\n\n00:00:00.", "\nab cd\n"));
  EXPECT_THAT(read_file(dir / "out/more/two.vtt"), Mentions("\ned\n"));
  EXPECT_EQ(transcribe({dir / "set", "--format", "srt"}).status, 2);
}

TEST_F(TranscribeProgram, P1DevicesShareTheRecordingsAndKeepTheirOrder) {
  std::vector<float> lull = tones_for("cab");
  lull.resize(601 * 1000);
  const std::string slow = dir.write("slow.wav", wav_bytes(lull, {.sample_rate = 1000}));
  const Words words = {slow, first, slow, second, "--format", "json"};
  const Finished several = transcribe(words + Words{"--devices", "cpu:0,cpu:1,cpu:2"});
  EXPECT_THAT(several.err, Mentions("cpu:0, cpu:1, cpu:2"));
  EXPECT_EQ(several.out, transcribe(words).out);
  const auto line = nlohmann::json::parse(split(several.out, '\n').at(1));
  EXPECT_EQ(line["file"], first);
  EXPECT_EQ(line["words"][1]["word"], "cd");
}

TEST_F(TranscribeProgram, APipeMayLeaveItsLengthOpen) {
  std::string bytes = read_file(first);
  for (const std::string& size : {std::string(4, '\0'), std::string(4, '\xFF'), std::string("\x00\xF0\xFF\x7F", 4)}) {
    bytes.replace(4, 4, size).replace(bytes.find("data") + 4, 4, size);
    const std::string path = dir.write("open.wav", bytes);
    EXPECT_EQ(piped(path).out, "ab cd\n");
    // More than any size field can tell, as a sparse file.
    std::filesystem::resize_file(path, 5'000'000'044);
    EXPECT_NEAR(dsengine::Audio::from_file(path).seconds(), 2.5e9 / kToneRate, 0.01);
  }
  EXPECT_THAT(piped(dir.write("nothing", "")).err, Mentions("standard input is empty"));
}

TEST_F(TranscribeProgram, AlignsTheTranscriptOfEachRecordingAndNeverReplacesIt) {
  dir.write("set/one.txt",
            "\xEF\xBB\xBF"
            "Ab,\r\ncd.\r\n");
  const Finished finished = transcribe({dir / "set", "--align", dir / "set", "--format", "ctm"});
  EXPECT_THAT(finished.out, ::testing::MatchesRegex("one 1 [0-9. ]+ Ab, [0-9.]+\none 1 [0-9. ]+ cd\\. [0-9.]+\n"));
  EXPECT_THAT(finished.err, Mentions("more/two.txt", "1 of 2"));
  EXPECT_THAT(transcribe({first, "--align", dir / "set/one.txt", "--output-dir", dir / "set"}).err,
              Mentions("would replace"));
}

TEST_F(TranscribeProgram, SettingsReachTheLibrary) {
  EXPECT_THAT(transcribe({"--help-all"}).out, Mentions("--beam-width", "--piece-seconds", "--threshold"));
  const std::string diarizer = saved(first_specimen("eend"));
  const Finished finished = transcribe({first, "--format", "json", "--decoder", "beam", "--nbest", "2",
                                        "--diarizer-path", diarizer, "--threshold", "0"});
  const auto line = nlohmann::json::parse(finished.out);
  EXPECT_EQ(line["nbest"].size(), 2);
  EXPECT_EQ(line["words"][0]["speaker"], 0);
  EXPECT_THAT(transcribe({first, "--beam-width", "3", "--median", "3"}).err,
              Mentions("--beam-width has no effect", "--median has no effect"));
  EXPECT_EQ(transcribe({first, "--diarizer-path", diarizer, "--median", "2"}).status, 2);
}

TEST(Formats, UsersTextStaysText) {
  const dsengine::Transcript transcript{
      .text = "<unk> a&b -->\x1b",
      .words = {
          {"<unk>", 3599.9996, 3600.2, 0.5, 0}, {"a&b", 3600.3, 3600.5, 1, 0}, {"-->\x1b", 3600.6, 3600.7, 0.25, 1}}};
  const cli::Recorded recording{"a\"\xFF.wav", "a", 3601};
  EXPECT_EQ(formatted(Format::vtt, transcript, recording),
            "WEBVTT\n\n01:00:00.000 --> 01:00:00.600\n<v Speaker 0>&lt;unk&gt; a&amp;b\n\n"
            "01:00:00.600 --> 01:00:01.000\n<v Speaker 1>--&gt;\\x1b\n\n");
  EXPECT_EQ(formatted(Format::srt, transcript, recording),
            "1\n01:00:00,000 --> 01:00:00,600\n[Speaker 0] <\u2060unk> a&b\n\n"
            "2\n01:00:00,600 --> 01:00:01,000\n[Speaker 1] --\u2060>\\x1b\n\n");
  EXPECT_EQ(formatted(Format::text, transcript, recording), "Speaker 0: <unk> a&b\nSpeaker 1: -->\\x1b\n");
  EXPECT_THAT(formatted(Format::ctm, transcript, recording),
              ::testing::StartsWith("a 1 3600.000 0.200 <unk> 0.500 lex Speaker_0\n"));
  EXPECT_EQ(nlohmann::json::parse(formatted(Format::json, transcript, recording))["text"], transcript.text);
}

TEST(Formats, CuesHoldEveryWordAndAreWellFormed) {
  Random random(RandomKey(1));
  std::vector<dsengine::Word> words;
  double now = 0;
  for (int i = 0; i < 1000; ++i) {
    const double start = now + (random.below(20) == 0 ? 2 : 0);
    now = start + 0.1 * static_cast<double>(random.below(4));
    words.push_back({std::string(1 + random.below(12), 'x'), start, now, 1, i / 37 % 2});
  }
  int64_t end = 0;
  size_t count = 0;
  for (const cli::Cue& cue : cli::cues_of(words, now)) {
    ASSERT_TRUE(end <= cue.start_ms && cue.start_ms < cue.end_ms && cue.end_ms - cue.start_ms <= 7301);
    EXPECT_NEAR(cue.start_ms, 1000 * cue.words.front().start, 3);
    EXPECT_EQ(cue.words.front().speaker, cue.words.back().speaker);
    for (const std::string& line : cue.lines()) EXPECT_LE(line.size(), 42);
    end = cue.end_ms;
    count += cue.words.size();
  }
  EXPECT_EQ(count, words.size());
}

}  // namespace
}  // namespace ds::test::transcribe_test
