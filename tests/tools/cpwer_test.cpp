// dsengine-eval --cpwer, and the timelines of --report.
#include <fmt/format.h>

#include "tests/tools/support/program_test.h"

namespace ds::test::cpwer_test {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

// Out of order, with overlap. meeteval 0.4.3 counts 5 errors in the 10 words of "talk", and 2 in the 3 of "call".
constexpr const char* kSaid =
    "talk 1 ann 4 5 see you\ntalk 1 bob 1.5 3 not at all\ntalk 1 ann 0 2 are we too late\ntalk 1 cy 6 7 bye\n"
    "call A ann 0.0 1 hello there\ncall B bob 1.0 2 hi\n";
constexpr const char* kHeard = R"([
{"session_id": "call", "speaker": 0, "start_time": 0, "end_time": 2, "words": "hello there hi"},
{"session_id": "talk", "speaker": "s 1", "start_time": "0.0", "end_time": "1.5", "words": "are we two"},
{"session_id": "talk", "speaker": "s 0", "start_time": 1.5, "end_time": 3, "words": "late not at all"},
{"session_id": "talk", "speaker": "s 1", "start_time": 4, "end_time": 7, "words": "see you bye"}
])";

class Cpwer : public ::testing::Test {
 protected:
  Finished eval(const std::string& reference, const std::string& hypothesis, const Words& options) const {
    return run(
        Words{built("bin/dsengine-eval"), "--ref", dir.write("ref", reference), "--hyp", dir.write("hyp", hypothesis)} +
        options);
  }
  // "errors/words", or the refusal.
  std::string score(const std::string& reference, const std::string& hypothesis, const Words& options = {}) const {
    const Finished finished = eval(reference, hypothesis, Words{"--cpwer", "--json"} + options);
    if (finished.status != 0) return finished.err;
    const Json words = Json::parse(finished.out)["words"];
    return words["errors"].dump() + '/' + words["reference"].dump();
  }
  std::string page(const std::string& reference, const std::string& hypothesis, const Words& options = {}) const {
    EXPECT_THAT(eval(reference, hypothesis, Words{"--report", dir / "page.html"} + options), EndedWith(0));
    return read_file(dir / "page.html");
  }

  TempDir dir;
};

TEST_F(Cpwer, PairsTheSpeakersOfEachRecording) {
  const Json all = Json::parse(eval(kSaid, kHeard, {"--cpwer", "--json"}).out);
  EXPECT_DOUBLE_EQ(all["cpwer"], 700.0 / 13);
  EXPECT_EQ(all["recordings"][0]["cpwer"], 50);
  EXPECT_EQ(all["recordings"][0]["assignment"], Json::parse(R"([["ann", "s 1"], ["bob", "s 0"], ["cy", null]])"));
  EXPECT_EQ(all["recordings"][1]["hypothesis_speakers"], 1);
  EXPECT_THAT(eval(kSaid, kHeard, {"--cpwer"}).out, EndsWith("\ncpWER 53.85%\n"));
  EXPECT_EQ(score(kHeard, kSaid), "7/13");
  // Without --cpwer, it does not matter who says a word.
  EXPECT_EQ(Json::parse(eval(kSaid, kHeard, {"--json"}).out)["words"]["errors"], 1);
}

TEST_F(Cpwer, TheTextOptionsAndTheUnitDecideThePairs) {
  const std::string said = "r 1 a 0 1 Yes, Sir!\nr 1 b 1 2 no\n", heard = "r 1 x 0 1 NO\nr 1 y 1 2 yes sir\n";
  EXPECT_EQ(score(said, heard), "3/3");
  EXPECT_EQ(score(said, heard, {"--normalizer", "basic"}), "0/3");
  EXPECT_THAT(eval("r 1 a 0 1 你好吗\nr 1 b 1 2 再见\n", "r 1 x 1 2 再 见\nr 1 y 0 1 你好\n",
                   {"--cpwer", "--align-by", "characters"})
                  .out,
              EndsWith("\ncpCER 20.00%\n"));
}

TEST_F(Cpwer, TakesAlternativesIgnoredSegmentsAndSegmentsWithNoTimes) {
  const std::string said = "r 1 a 0 1 <o> { um / uh / @ } so\nr 1 gap 1 2 ignore_time_segment_in_scoring\n";
  EXPECT_EQ(score(said, "r 1 x 0 1 uh so\nr 1 y 1 2 noise\n"), "0/2");
  EXPECT_EQ(score("r 1 a 0 1 twenty\nr 1 a 5 6 five { dogs / cats }\n", "r 1 x 0 1 twenty\nr 1 x 5 6 five dogs\n",
                  {"--normalizer", "english"}),
            "0/3");
  const std::string untimed = R"({"session_id": "r", "speaker": "x", "words": "um"})"
                              "\n"
                              R"({"session_id": "r", "speaker": "x", "words": "so"})";
  EXPECT_THAT(score(said, untimed), Mentions("ref line 2", "no times"));
  EXPECT_EQ(score(said, untimed, {"--score-ignored-segments"}), "0/2");
  EXPECT_THAT(page(untimed, untimed, {"--cpwer"}), Not(HasSubstr("Who talks when")));
}

TEST_F(Cpwer, TakesFoldersAndNamesWhatOneSideLacks) {
  dir.write("out/call.stm", "call 1 x 0 1 hello there\n");
  dir.write("out/talk.seglst.json", R"([{"session_id": "talk", "speaker": "x", "words": "bye"}])");
  const Words command = {built("bin/dsengine-eval"), "--cpwer", "--ref", dir.write("ref", kSaid), "--hyp", dir / "out"};
  EXPECT_THAT(run(command).out, EndsWith("cpWER 76.92%\n"));
  dir.write("out/copy.stm", "call 1 x 0 1 hello\n");
  EXPECT_THAT(run(command), EndedWith(1, "call.stm", "copy.stm", "keep one"));
  for (const char* nothing : {"", "[ ]\n"}) EXPECT_EQ(score(kSaid, nothing), "13/13");
  EXPECT_THAT(eval(kSaid, "call 1 x 0 1 hi\n", {"--cpwer", "--strict"}), EndedWith(1, "ref line 1", "\"talk\""));
  EXPECT_THAT(score(kSaid, "walk 1 x 0 1.0 hi\n"), Mentions("hyp line 1", "\"walk\" is not in"));
}

TEST_F(Cpwer, ABadSegmentIsNamedByItsLine) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {R"({"session_id": "talk", "speaker": "x"})", "\"words\""},
      {R"({"session_id": "talk", "words": "a"})", "\"speaker\""},
      {R"({"speaker": "x", "words": "a"})", "\"session_id\""},
      {R"({"session_id": "talk", "speaker": "x", "words": ["a"]})", "must be a string"},
      {R"({"session_id": "talk", "speaker": "x", "words": "a", "start_time": 1})", "or neither"},
      {R"({"session_id": "talk", "speaker": "x", "words": "a", "start_time": 2, "end_time": 1})", "before its start"},
      {R"({"session_id": "talk", "speaker": "x", "words": "a", "start_time": "0:01", "end_time": 2})", "of seconds"},
      {R"({"session_id": "talk", "speaker": "x", "words": "a", "start_time": 1, "end_time": 2})", "only one has times"},
      {R"("talk")", "not an object"},
      {R"({"session_id" "talk"})", "JSON"},
  };
  const std::string good = R"({"session_id": "talk", "speaker": "x", "words": "a"})";
  for (const auto& [segment, reason] : faults)
    EXPECT_THAT(score(kSaid, fmt::format("[\n{},\n{}\n]\n", good, segment)), Mentions("/hyp ", "line 3", reason));
  EXPECT_THAT(score(kSaid, "talk 1 x 0 1.5 a\ntalk 1 x 3 2.5 b\n"), Mentions("hyp line 2", "STM"));
  EXPECT_THAT(score(kSaid, "talk 1 0.1 0.2 a 0.9\n"), Mentions("hyp line 1", "is not STM"));
  EXPECT_THAT(score(kSaid, kSaid, {"--hyp-format", "ctm"}), Mentions("needs --hyp-format stm or seglst"));
  EXPECT_THAT(score(kSaid, "SPEAKER talk 1 0 1 <NA> <NA> x <NA> <NA>\n"), Mentions("RTTM has no words"));
}

TEST_F(Cpwer, ThePageDrawsPairedSpeakersAndKeepsTextAsText) {
  const std::string html =
      page("<r> 1 <u>\"a 10 15 x <script>\n<r> 1 b 15 20 y\n", "<r> 1 {{facts}} 12 15 x \"onload=\n", {"--cpwer"});
  EXPECT_THAT(html, Mentions("<dt>cpWER", "Who talks when", "<bdi>{{facts}}</bdi>", "no partner",
                             R"(left:0.0000%;width:50.0000%" title="10.00 to 15.00 s: x &#60;script&#62;")",
                             R"(left:20.0000%;width:30.0000%" title="12.00 to 15.00 s: x &#34;onload=")"));
  for (const char* markup : {"<r>", "<u>", "<script", "\"onload"}) EXPECT_THAT(html, Not(HasSubstr(markup)));
}

TEST_F(Cpwer, ThePageOfTheDerDrawsSpeakersAsTheyAreMapped) {
  const auto turn = [](const char* recording, const char* speaker, int start) {
    return fmt::format("SPEAKER {} 1 {} 5 <NA> <NA> {} <NA> <NA>\n", recording, start, speaker);
  };
  const std::string html = page(turn("good", "a", 0) + turn("bad", "<u>", 0) + turn("bad", "bob", 5),
                                turn("good", "a", 0) + turn("bad", "0", 5), {"--collar", "0"});
  EXPECT_THAT(html, Mentions("<dd>33.33%", "collar 0 s", "DER 50.00%: missed 50.00%"));
  EXPECT_THAT(html, ::testing::ContainsRegex(">bad<.*>&#60;u&#62;<.*no partner.*>bob<.*>0<.*>good<"));
}

}  // namespace
}  // namespace ds::test::cpwer_test
