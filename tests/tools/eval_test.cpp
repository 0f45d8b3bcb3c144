// dsengine-eval and dsengine-bench as a user runs them. F-numbers are the failure kinds of docs/contributing.md.
#include "tests/support/sclite.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::eval_test {
namespace {

using ::testing::HasSubstr;
using Eval = ProgramTest;

TEST_F(Eval, AModelOfFormat1StillReadsItsLanguage) {
  const Json all = scores(trained_model, manifest("t.csv", clip("x.wav", tones_for("bad cee"), "bad cee") +
                                                               clip("y.wav", tones_for("a"), "b e")));
  EXPECT_EQ(all["utterances"][0]["id"], "x");
  EXPECT_EQ(all["utterances"][0]["hypothesis"], "bad cee");
  EXPECT_LT(all["utterances"][0]["loss"], 1);
  EXPECT_EQ(all["utterances"][1]["hypothesis"], "a");
  EXPECT_EQ(all["wer"], 50);
  EXPECT_EQ(all["words"],
            Json({{"reference", 4}, {"errors", 2}, {"substitutions", 1}, {"deletions", 1}, {"insertions", 0}}));
  EXPECT_EQ(all["complete"], true);
}

TEST_F(Eval, F18P4BatchMatesChangeNothing) {
  std::string long_text;
  while (long_text.size() < 150) long_text += "abc de ";
  const std::string csv = manifest("t.csv", clip("long.wav", tones_for(long_text), long_text) + train_rows);
  const Json alone = scores(trained_model, csv, {"--batch-size", "1"});
  EXPECT_EQ(alone["utterances"][0]["id"], "long");
  EXPECT_EQ(scores(trained_model, csv, {"--batch-size", "64", "--threads", "3"}), alone);
  EXPECT_EQ(scores(trained_model, csv, {"--batch-seconds", "3"}), alone);
}

TEST_F(Eval, F2AScoreWithSkippedRowsSaysThatItIsIncomplete) {
  const std::string csv = manifest("f2.csv", unreadable_rows() + write_tone_clips(dir, "good", 6));
  const Json all = scores(trained_model, csv, {"--max-skipped", "0.1"});
  EXPECT_EQ(all["complete"], false);
  EXPECT_EQ(all["utterances"].size(), 6);
  ASSERT_EQ(all["skipped"].size(), 4);
  EXPECT_EQ(all["skipped"][3]["id"], "absent");
  EXPECT_THAT(all["skipped"][3]["reason"], HasSubstr("absent.wav"));
  const Words options = {"--model-path", trained_model, "--test-manifest", csv};
  EXPECT_THAT(eval(options).out, HasSubstr("INCOMPLETE: 4 of 10 rows skipped"));
  EXPECT_THAT(eval(options + Words{"--strict"}), EndedWith(1, "line 2", "line 5"));
}

TEST_F(Eval, F4F7TinyClipsAndUnknownCharactersAreScoredWhole) {
  const Json all = scores(
      trained_model, manifest("t.csv", clip("one.wav", {0.5F}, "ab cd") + clip("room.wav", tones_for("ab"), "ab 7")));
  EXPECT_TRUE(all["skipped"].empty());
  EXPECT_EQ(all["words"]["reference"], 4);
  EXPECT_EQ(all["words"]["errors"], 3);
  EXPECT_EQ(all["utterances"][1]["reference"], "ab 7");
  for (const Json& utterance : all["utterances"]) EXPECT_TRUE(utterance["loss"].is_null());
}

TEST_F(Eval, F5OtherRatesAndChannelsAreConvertedAndReportedOnce) {
  for (const auto& [name, text] : {std::pair{"a.wav", "cab de"}, {"b.wav", "bee"}}) {
    std::vector<float> stereo;
    for (const float sample : tones_for(text, 44100)) stereo.insert(stereo.end(), 2, sample);
    dir.write(name, wav_bytes(stereo, {.sample_rate = 44100, .channels = 2}));
  }
  const Finished finished =
      eval({"--model-path", trained_model, "--test-manifest", manifest("t.csv", "a.wav,cab de\nb.wav,bee\n")});
  EXPECT_THAT(finished, EndedWith(0, "44100", "channel"));
  EXPECT_EQ(finished.err.find("44100"), finished.err.rfind("44100"));
  EXPECT_THAT(finished.out, HasSubstr("WER 0.0%  CER 0.0%\n"));
}

TEST_F(Eval, F21ErrorsAreSummedOverTheCorpus) {
  const Words files = {"--ref", dir.write("ref", "\xEF\xBB\xBFu1 red fox runs far\r\nu2\tgo\r\n\r\nu3\r\n"), "--hyp",
                       dir.write("hyp", "u3 um\nu2 no\nu1 red  fox runs far")};
  const Json all = Json::parse(eval(files + Words{"--json"}).out);
  EXPECT_DOUBLE_EQ(all["wer"], 100.0 * 2 / 5);
  EXPECT_DOUBLE_EQ(all["cer"], 100.0 * 3 / 15);
  EXPECT_DOUBLE_EQ(all["cer_with_spaces"], 100.0 * 3 / 18);
  EXPECT_THAT(eval(files).out, Mentions("no spaces", "and spaces", "WER 40.0%  CER 20.0%"));
}

TEST_F(Eval, AgreesWithScliteOnAHalfTrainedModelsRealHypotheses) {
  DS_REQUIRE_REFERENCE();
  DS_REQUIRE_SCLITE();
  const std::string corpus = reference("data/an4/train.csv");
  ASSERT_THAT(
      train("run", {"--train-manifest", corpus, "--max-steps", "600", "--hidden-size", "32", "--learning-anneal", "1"}),
      EndedWith(0));
  const Json all = scores(model("run"), corpus);
  std::vector<std::string> references, hypotheses;
  for (const Json& utterance : all["utterances"]) {
    references.push_back(utterance["reference"]);
    hypotheses.push_back(utterance["hypothesis"]);
  }
  int64_t words = 0, errors = 0;
  for (const ScliteCounts& counts : run_sclite(references, hypotheses)) {
    words += counts.reference_length();
    errors += counts.errors();
  }
  EXPECT_EQ(all["words"]["reference"], words);
  EXPECT_LT(all["words"]["errors"], words) << "with no word right, any alignment would do";
  EXPECT_LE(all["words"]["errors"], errors);
  EXPECT_GE(all["words"]["errors"], errors - errors / 100);
}

TEST_F(Eval, F20EachClipIsScoredOnceOnAnyNumberOfRanks) {
  const std::string csv = manifest("seven.csv", write_tone_clips(dir, "seven", 7));
  const Json one = scores(trained_model, csv, {"--batch-size", "5"});
  EXPECT_EQ(one["utterances"].size(), 7);
  EXPECT_EQ(scores(trained_model, csv, {"--batch-size", "5", "--devices", "cpu:0,cpu:1"}), one);
  EXPECT_EQ(scores(trained_model, csv, {"--batch-size", "5", "--devices", "cpu:3,cpu:1,cpu:0,cpu:2"}), one);
}

TEST_F(Eval, TextFilesThatDoNotMatchAreReported) {
  const auto with_hypotheses = [&](const std::string& text) {
    return eval({"--ref", dir.write("ref", "u1 a\nu2 \x1b[2J\n"), "--hyp", dir.write("hyp", text), "--verbose"});
  };
  const Finished missing = with_hypotheses("u1 a\n");
  EXPECT_THAT(missing, EndedWith(0, "ref line 2", "deleted"));
  EXPECT_THAT(missing.out, Mentions("WER 50.0%", "\\x1b[2J"));
  EXPECT_THAT(with_hypotheses("u1 a\nu9 b\n"), EndedWith(1, "hyp line 2", "u9"));
  EXPECT_THAT(with_hypotheses("u1 a\nu1 b\n"), EndedWith(1, "hyp line 2", "also on line 1"));
}

TEST_F(Eval, WrongUsageAndBadModelsGetClearErrors) {
  EXPECT_THAT(eval({"--model-path", trained_model}), EndedWith(2, "--test-manifest"));
  EXPECT_THAT(eval({"--model-path", trained_model, "--test-manifest", val_csv, "--decoder", "psychic"}),
              EndedWith(2, "greedy"));
  EXPECT_THAT(eval({"--model-path", val_csv, "--test-manifest", val_csv}),
              EndedWith(1, "val.csv", "not a safetensors"));
  const std::string half = dir.write("half.safetensors", read_file(trained_model).substr(0, 9000));
  EXPECT_THAT(eval({"--model-path", half, "--test-manifest", val_csv}), EndedWith(1, "half.safetensors", "cut short"));
  EXPECT_THAT(run({"bash", "-c", "\"$0\" --help >/dev/full", built("bin/dsengine-eval")}),
              EndedWith(1, "standard output"));
}

TEST_F(Eval, AnNbestListIsGivenWheneverItIsAskedFor) {
  const std::string csv = manifest("t.csv", clip("x.wav", tones_for("ab c"), "ab c"));
  const Words search = {"--decoder", "beam", "--nbest", "3"};
  const Json list = scores(trained_model, csv, search + Words{"--devices", "cpu:0,cpu:1"})["utterances"][0]["nbest"];
  ASSERT_EQ(list.size(), 3);
  EXPECT_EQ(list[0]["text"], "ab c");
  EXPECT_EQ(list[0]["tokens"], Json({"a", "b", " ", "c"}));
  EXPECT_NE(list[1]["tokens"], list[0]["tokens"]);
  EXPECT_EQ(scores(trained_model, csv, {"--decoder", "beam", "--nbest", "1"})["utterances"][0]["nbest"].size(), 1);
  EXPECT_FALSE(scores(trained_model, csv, {"--decoder", "beam"})["utterances"][0].contains("nbest"));
  const Words table = Words{"--model-path", trained_model, "--test-manifest", csv} + search;
  EXPECT_THAT(eval(table + Words{"--verbose"}).out, Mentions("  1. ", "ab c  [a|b| |c]", "  3. "));
  EXPECT_THAT(eval(table), EndedWith(0, "--nbest has no effect", "--json, --verbose"));
}

TEST_F(Eval, EachTestManifestIsAlsoScoredOnItsOwn) {
  const std::string wrong = manifest("wrong.csv", clip("y.wav", tones_for("a"), "b e"));
  const std::string lost = manifest("lost.csv", "absent.wav,a\n");
  const Words command = {"--model-path", trained_model, "--devices", "cpu", "--test-manifest", wrong, lost, val_csv};
  const Json sets = Json::parse(eval(command + Words{"--json"}).out)["sets"], alone = scores(trained_model, val_csv);
  ASSERT_EQ(sets.size(), 3);
  EXPECT_EQ(sets[0]["manifest"], wrong);
  EXPECT_EQ(sets[0]["wer"], 100);
  EXPECT_TRUE(sets[1]["wer"].is_null());
  EXPECT_EQ(sets[2], alone["sets"][0]);
  EXPECT_EQ(sets[2]["loss"], alone["loss"]);
  EXPECT_THAT(eval(command).out, Mentions("wrong.csv: 1 utterance  WER 100.0%", "lost.csv: 0 utterances\n",
                                          "val.csv: 20 utterances  WER"));
}

TEST(Bench, PrintsOneJsonLineForEachMode) {
  for (const std::string mode : {"train", "infer"}) {
    const Finished finished =
        run({built("bin/dsengine-bench"), "--model", "ds2-small", "--mode", mode, "--lengths", "30,9", "--steps", "2"});
    ASSERT_THAT(finished, EndedWith(0));
    const Json line = Json::parse(finished.out);
    EXPECT_EQ(line["parameters"], 4'250'656);
    EXPECT_EQ(line["step_s_min"], std::min(line["step_s"][0], line["step_s"][1]));
    EXPECT_GT(line["peak_rss_mib"], 16);
    EXPECT_EQ(line.contains("loss"), mode == "train");
  }
}

}  // namespace
}  // namespace ds::test::eval_test
