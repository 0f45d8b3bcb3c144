// What dsengine-eval says about where the errors are.
#include "tests/support/sclite.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::error_analysis_test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class ErrorAnalysis : public ProgramTest {
 protected:
  Words files(const std::string& references, const std::string& hypotheses) const {
    return {"--ref", dir.write("ref", references), "--hyp", dir.write("hyp", hypotheses)};
  }
  Words sample() const {
    return files("the cat sat (ann-1)\nthe dog ran far (ann-2)\ngo (bo-1)\nno (bo-2)\n",
                 "a cat sat (ann-1)\na dog far (ann-2)\ngo (bo-1)\nno um (bo-2)\n");
  }
  static Json json_of(const Words& options) { return Json::parse(eval(options + Words{"--json"}).out); }
};

TEST_F(ErrorAnalysis, JsonNamesTheConfusionsTheWorstUtterancesAndEachSpeaker) {
  const Json all = json_of(sample() + Words{"--alignments", "--top", "2"});
  EXPECT_EQ(all["confusions"], Json::parse(R"({
    "substitutions": [{"reference": "the", "hypothesis": "a", "count": 2}],
    "deletions": [{"reference": "ran", "hypothesis": null, "count": 1}],
    "insertions": [{"reference": null, "hypothesis": "um", "count": 1}]})"));
  EXPECT_EQ(all["worst"], Json::array({"ann-2", "bo-2"}));
  EXPECT_EQ(all["utterances"][1]["alignment"],
            Json::parse(R"([["the","a"],["dog","dog"],["ran",null],["far","far"]])"));
  ASSERT_EQ(all["speakers"].size(), 2);
  EXPECT_EQ(all["speakers"][0]["speaker"], "bo");
  EXPECT_EQ(all["speakers"][0]["wer"], 50);
  EXPECT_DOUBLE_EQ(all["speakers"][1]["wer"], 100.0 * 3 / 7);
}

TEST_F(ErrorAnalysis, TheTableEndsInItsHeadlineAndAlignsWideCharacters) {
  const std::string table = eval(sample() + Words{"--details"}).out;
  EXPECT_THAT(table,
              Mentions("ann-2: 2 errors in 4 words\n  ref: the dog ran far\n  hyp: a   dog *** far\n       S       D\n",
                       "      2  the -> a\n", "text: NFC, case kept, punctuation kept\n95% interval"));
  EXPECT_THAT(table, testing::EndsWith("\nWER 44.4%  CER 44.0%\n"));
  EXPECT_THAT(eval(files("u 你好a", "u 你b") + Words{"--alignments", "--align-by", "characters"}).out,
              HasSubstr("  ref: 你 好 a\n  hyp: 你 b  *\n          S  D\n"));
}

TEST_F(ErrorAnalysis, TheIntervalIsSeededAndWiderWhenSpeakersDiffer) {
  std::string references, hypotheses, speakers;
  for (int i = 0; i < 200; ++i) {
    const std::string id = 'u' + std::to_string(i);
    references += id + (i % 3 == 0 ? " a b c\n" : " a b\n");
    hypotheses += id + (i < 80 ? " x\n" : " a b\n");
    speakers += id + " s" + std::to_string(i / 20) + '\n';
  }
  const Words options = files(references, hypotheses) + Words{"--utt2spk", dir.write("utt2spk", speakers)};
  const auto interval = [&](const Words& more) { return json_of(options + more)["confidence_interval"]["wer"]; };
  const Json usual = interval({}), by_speaker = interval({"--bootstrap-by", "speakers"}), wer = json_of(options)["wer"];
  EXPECT_TRUE(by_speaker[0] < usual[0] && usual[0] < wer && wer < usual[1] && usual[1] < by_speaker[1]) << usual;
  EXPECT_EQ(interval({}), usual);
  EXPECT_NE(interval({"--seed", "1"}), usual);
  EXPECT_TRUE(json_of(options + Words{"--bootstrap", "0"})["confidence_interval"].is_null());
  EXPECT_THAT(eval(options + Words{"--utt2spk", dir.write("few", "u0 s\n")}), EndedWith(1, "no speaker for \"u1\""));
}

TEST_F(ErrorAnalysis, F8TextRulesApplyToBothFilesAndNotToIds) {
  const Words options = files("U.1 Die Straße, caf\u00E9!\n", "U.1 DIE STRASSE CAFE\u0301\n");
  EXPECT_EQ(json_of(options)["wer"], 100);
  const Json all = json_of(options + Words{"--text-case", "fold", "--remove-punctuation"});
  EXPECT_EQ(all["cer"], 0);
  EXPECT_EQ(all["utterances"][0]["id"], "U.1");
}

TEST_F(ErrorAnalysis, ScliteReadsTheTrnFilesAndFindsTheSameSpeakersAndErrors) {
  DS_REQUIRE_SCLITE();
  dir.write("take (1).wav", wav_bytes(tones_for("bad cee"), {.sample_rate = kToneRate}));
  clip("y.wav", tones_for("a"), "");
  const std::string csv = dir.write("t.csv", "audio,text,speaker\ntake (1).wav,bad see,Li-Na\ny.wav,a bé e,bo\n");
  const Json all = scores(trained_model, csv, {"--trn", dir / "trn"});
  const std::string ref = dir / "trn/ref.trn", hyp = dir / "trn/hyp.trn";
  const Finished sclite = run({"sctk", "sclite", "-r", ref, "trn", "-h", hyp, "trn", "-i", "spu_id", "-s", "-e",
                               "utf-8", "-o", "pralign", "stdout"});
  EXPECT_THAT(sclite.out, Mentions("Li%2DNa   #utts: 1", "bo   #utts: 1", "#I) 1 1 0 0", "#I) 1 0 2 0"));
  EXPECT_EQ(all["words"]["errors"], 3);
  EXPECT_EQ(json_of({"--ref", ref, "--hyp", hyp})["words"], all["words"]);
}

TEST_F(ErrorAnalysis, UsersTextStaysTextInThePageAndTheTable) {
  const std::string text = "<script>alert(\"x\")</script> =1+1 {{facts}} it's \x1b[2J";
  const Words options = files("<b>\"id " + text, "<b>\"id <img/src=x> " + text + " </style>") +
                        Words{"--utt2spk", dir.write("utt2spk", "<b>\"id =<u>\x1b[1m"), "--report", dir / "new/e.html"};
  const Finished finished = eval(options + Words{"--details"});
  EXPECT_THAT(finished.out, Mentions("<script>alert(\"x\")</script> =1+1", "\\x1b[2J", "=<u>\\x1b[1m"));
  const std::string page = read_file(dir / "new/e.html");
  EXPECT_THAT(page, Mentions("&#60;script&#62;alert(&#34;x&#34;)", ">=1+1<", ">{{facts}}<", "&#60;b&#62;&#34;id"));
  for (const char* markup : {"<script", "<img", "<u>", "\x1b", "http:", "https:"})
    EXPECT_THAT(page, Not(HasSubstr(markup)));
  EXPECT_EQ(page.find("</style>"), page.rfind("</style>"));
}

TEST_F(ErrorAnalysis, AnIncompleteScoreSaysSoOnThePage) {
  scores(trained_model, manifest("t.csv", "absent.wav,a\n" + train_rows),
         {"--report", dir / "e.html", "--max-skipped", "0.1"});
  EXPECT_THAT(read_file(dir / "e.html"), Mentions("INCOMPLETE: 1 of 41 rows skipped", "absent.wav"));
}

TEST_F(ErrorAnalysis, P6NoOutputReplacesAnInputAndMarkupIsNamed) {
  const Words options = {"--ref", dir.write("ref.trn", "{a/b} (s-1)\n"), "--hyp", dir.write("hyp.trn", "a (s-1)\n")};
  EXPECT_THAT(eval(options + Words{"--trn", dir.path()}), EndedWith(2, "hyp.trn is an input"));
  EXPECT_THAT(eval(options + Words{"--report", dir / "hyp.trn"}), EndedWith(2, "hyp.trn is an input"));
  EXPECT_THAT(eval(options + Words{"--trn", dir / "out"}), EndedWith(0, "scored as plain words", "for markup"));
}

}  // namespace
}  // namespace ds::test::error_analysis_test
