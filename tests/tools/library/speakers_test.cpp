// Who says what, in each of dsengine-transcribe's formats.
#include <nlohmann/json.hpp>

#include "data/timed/timed_text.h"
#include "data/transcripts/transcript_file.h"
#include "tests/tools/library/library_test.h"
#include "tests/tools/support/process.h"
#include "tools/client/formats.h"

namespace ds::test::speakers_test {
namespace {

using cli::Format;
using ::testing::ElementsAre;

constexpr const char* kName = "Ann \"<b>\" & co";

// Speakers 0 and 2 are one known person, and speaker 1 is unknown.
std::string written(Format format) {
  const dsengine::Transcript transcript{
      .text = "<unk> go no so",
      .words = {{"<unk>", 0, 0.2, 1, 0}, {"go", 0.2, 0.5, 1, 0}, {"no", 1, 1.5, 1, 1}, {"so", 3, 3.5, 1, 2}},
      .speaker_names = {kName, "", kName}};
  return formatted(format, transcript, {"a.wav", "a", 4});
}

TEST(SpeakerNames, StayTextInEveryFormat) {
  EXPECT_EQ(written(Format::text), fmt::format("{0}: <unk> go\nSpeaker 1: no\n{0}: so\n", kName));
  EXPECT_THAT(written(Format::srt), Mentions("[Ann \"<\u2060b>\" & co] so", "[Speaker 1] no"));
  EXPECT_THAT(written(Format::vtt), Mentions("<v Ann \"&lt;b&gt;\" &amp; co>so", "<v Speaker 1>no"));
  EXPECT_THAT(written(Format::ctm), Mentions("no 1.000 lex Speaker_1\n", "so 1.000 lex Ann_\"<b>\"_&_co\n"));
  const auto words = nlohmann::json::parse(written(Format::json))["words"];
  EXPECT_EQ(words[0]["speaker_name"], kName);
  EXPECT_FALSE(words[2].contains("speaker_name"));
  for (const Format format : {Format::textgrid, Format::eaf}) {
    std::vector<std::string> speakers;
    for (const data::Cue& cue : data::parse_timed_text("f", written(format)).cues) speakers.push_back(cue.speaker);
    EXPECT_THAT(speakers, ElementsAre(kName, "Speaker 1", kName));
  }
}

TEST(SpeakerNames, AreReadBackFromStmAndSeglst) {
  const auto read_back = [](const std::string& text) {
    std::vector<std::string> shown;
    for (const data::TranscriptLine& s : data::parse_transcripts("f", text).transcripts)
      shown.push_back(fmt::format("{}|{}|{:g}-{:g}|{}", s.id, s.speaker, s.start, s.end, s.text));
    return shown;
  };
  EXPECT_THAT(read_back(written(Format::stm)),
              ElementsAre("a|Ann_\"<b>\"_&_co|0-0.5|<unk> go", "a|Speaker_1|1-1.5|no", "a|Ann_\"<b>\"_&_co|3-3.5|so"));
  EXPECT_THAT(read_back(written(Format::seglst)),
              ElementsAre("a|Ann \"<b>\" & co|0-0.5|<unk> go", "a|Speaker 1|1-1.5|no", "a|Ann \"<b>\" & co|3-3.5|so"));
  for (const Format format : {Format::stm, Format::seglst})
    EXPECT_THAT(read_back(formatted(format, {}, {"a.wav", "a", 4})), ElementsAre("a|unknown|0-4|"));
}

TEST(SpeakerNames, AnUnknownVoiceNeverTakesAKnownOnesName) {
  const dsengine::Transcript transcript{.words = {{"go", 0, 1, 1, 0}, {"no", 1, 2, 1, 1}},
                                        .speaker_names = {"Speaker 1", ""}};
  EXPECT_EQ(formatted(Format::text, transcript, {}), "Speaker 1: go\nSpeaker 1 (unknown): no\n");
}

class SpeakersOfWords : public LibraryTest {
 protected:
  Finished transcribe(const std::string& model, const std::string& format, const Words& recordings) const {
    return run(Words{built("bin/dsengine-transcribe"), "--devices", "cpu", "--model-path", model, "--diarizer-path",
                     diarizer, "--threshold", "0", "--format", format} +
               recordings);
  }

  const std::string diarizer = saved(first_specimen("eend")), talk = wav_file("talk.wav", tones_for("ab cd"));
};

TEST_F(SpeakersOfWords, OfWhisperAndParakeetAreInEveryFormat) {
  for (const char* model : {"whisper/model", "parakeet/tdt"}) {
    for (const std::string& format : cli::format_names()) {
      const Finished finished = transcribe(fixture(model), format, {talk});
      EXPECT_THAT(finished.out, ::testing::ContainsRegex(format == "json" ? "\"speaker\":0" : "Speaker[ _]0"))
          << model << ' ' << format << ' ' << finished.err;
    }
  }
}

TEST_F(SpeakersOfWords, OfSeveralRecordingsAreOneSeglst) {
  const Finished finished =
      transcribe(tone_model, "seglst", {talk, dir / "gone.wav", wav_file("b.wav", tones_for("ed"))});
  const auto segments = nlohmann::json::parse(finished.out);
  EXPECT_EQ(finished.status, 1);
  ASSERT_EQ(segments.size(), 2);
  EXPECT_EQ(segments[0]["words"], "ab cd");
  EXPECT_EQ(segments[1]["session_id"], "b");
}

}  // namespace
}  // namespace ds::test::speakers_test
