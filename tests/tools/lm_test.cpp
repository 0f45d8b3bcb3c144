#include "engine/infer/decode_options.h"
#include "engine/model/model_file.h"
#include "models/registry.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::lm_test {
namespace {

class LanguageModels : public ProgramTest {
 protected:
  static Finished lm(const Words& options) { return run(Words{built("bin/dsengine-data"), "lm"} + options); }

  std::string lm_of(const std::string& text, const Words& options = {}) const {
    std::string path = dir / "lm.arpa.gz";
    EXPECT_THAT(lm(Words{"--text", dir.write("text.txt", text), "--out", path, "--overwrite"} + options), EndedWith(0));
    return path;
  }

  std::string heard(const Words& options) const {
    return scores(trained_model, misspoken, options)["utterances"][0]["hypothesis"];
  }

  const std::string misspoken = manifest("t.csv", clip("x.wav", tones_for("ab cd"), "ab ce"));
  const Words scoring{"--model-path", trained_model, "--test-manifest", misspoken};
};

TEST_F(LanguageModels, AModelOrABoostAloneChangesTheText) {
  EXPECT_EQ(heard({}), "ab cd");
  EXPECT_EQ(heard({"--lm-path", lm_of("ab ce\n"), "--alpha", "3"}), "ab ce");
  EXPECT_EQ(heard({"--lm-path", lm_of("AB, CE!\n", {"--text-case", "lower", "--remove-punctuation"}), "--alpha", "3"}),
            "ab ce");
  const Words letters{"--unit", "characters", "--order", "5"};
  EXPECT_EQ(heard({"--lm-path", lm_of("ab ce\nab ce\nab ce\nab ce\n", letters), "--alpha", "3"}), "ab ce");
  // The network scores "ab ce" 20.5 below what it hears, and each of these boosts adds 24.
  EXPECT_THAT(heard({"--boost", "CE", "--boost-weight", "12"}), Mentions("ab ce"));
  EXPECT_THAT(heard({"--boost-file", dir.write("b.txt", "\r\nab  ce \r\n"), "--boost-weight", "6"}), Mentions("ab ce"));
}

TEST_F(LanguageModels, F22AModelThatDoesNotFitIsReportedOrRefused) {
  EXPECT_THAT(eval(scoring + Words{"--lm-path", lm_of("AB CD EE A B\n")}), EndedWith(1, "5 of the 5 words"));
  const std::string half = lm_of("ab ce zz x\n");
  EXPECT_THAT(eval(scoring + Words{"--lm-path", half}), EndedWith(0, "50.0%"));
  EXPECT_EQ(scores(trained_model, val_csv, {"--lm-path", half, "--alpha", "0", "--beta", "0", "--nbest", "3"}),
            scores(trained_model, val_csv, {"--decoder", "beam", "--nbest", "3"}));
  const std::string binary =
      dir.write("lm.bin", std::string("mmap lm http://kheafield.com/code format version 5\n") + '\0');
  EXPECT_THAT(eval(scoring + Words{"--lm-path", binary}), EndedWith(1, "KenLM binary", "ARPA"));
}

TEST_F(LanguageModels, P6NoOptionIsSilentlyIgnored) {
  EXPECT_THAT(eval(scoring + Words{"--boost", "ab", "--decoder", "greedy"}), EndedWith(2, "--decoder greedy"));
  EXPECT_THAT(eval(scoring + Words{"--alpha", "1"}), EndedWith(0, "--alpha has no effect"));
  EXPECT_THAT(eval(scoring + Words{"--boost", "ab", "zoo"}), EndedWith(0, "\"zoo\"", "not boosted"));
  EXPECT_THAT(eval(scoring + Words{"--boost", "zoo"}), EndedWith(2, "no phrase"));
  EXPECT_THAT(eval(scoring + Words{"--decoder", "beam", "--search", "end2end", "--cutoff-prob", "0.9"}),
              EndedWith(0, "--cutoff-prob has no effect"));
  EXPECT_THAT(eval(scoring + Words{"--tune-lm"}), EndedWith(2, "--lm-path"));
  EXPECT_THAT(eval(scoring + Words{"--tune-lm", "--lm-path", "x", "--beta-grid", "2:1:1"}),
              EndedWith(2, "FROM:TO:STEP"));
}

TEST_F(LanguageModels, P4ThreadsBatchesAndRanksChangeNothing) {
  const Words search{"--lm-path", lm_of("ab ce\nd a\n"), "--nbest", "3"};
  EXPECT_EQ(scores(trained_model, val_csv, search + Words{"--batch-size", "1", "--threads", "1"})["utterances"],
            scores(trained_model, val_csv, search + Words{"--devices", "cpu:0,cpu:1", "--threads", "4"})["utterances"]);
}

TEST_F(LanguageModels, TuningAgreesWithEvaluationAndStoresItsWeights) {
  const std::string tuned = dir / "tuned.safetensors";
  const Words with_lm{"--lm-path", lm_of("ab ce\n")};
  const Words tune =
      with_lm + Words{"--tune-lm", "--alpha-grid", "0:3:1.5", "--beta-grid", "-1:1:2", "--beam-width", "8"};
  const Json found = scores(trained_model, misspoken, tune + Words{"--tuned-model", tuned, "--devices", "cpu:0,cpu:1"});
  EXPECT_EQ(found["wer"], 0);
  EXPECT_EQ(found["without_lm"]["wer"], 50);
  ASSERT_EQ(found["grid"].size(), 6);
  for (const Json& point : found["grid"]) {
    const Words weights{"--alpha", point["alpha"].dump(), "--beta", point["beta"].dump(), "--beam-width", "8"};
    EXPECT_EQ(scores(trained_model, misspoken, with_lm + weights)["cer"], point["cer"]);
  }
  const Words chosen{"--alpha", found["alpha"].dump(), "--beta", found["beta"].dump(), "--beam-width", "8"};
  EXPECT_EQ(scores(tuned, misspoken, with_lm + Words{"--nbest", "9"}),
            scores(trained_model, misspoken, with_lm + chosen + Words{"--nbest", "9"}));
  EXPECT_EQ(scores(tuned, misspoken)["wer"], 50);
  EXPECT_THAT(eval(scoring + tune).out, Mentions("*0.00", "use: --alpha", "--beam-width 8"));
  EXPECT_THAT(eval(scoring + tune + Words{"--tuned-model", misspoken}), EndedWith(2, "is an input"));
}

TEST_F(LanguageModels, AModelFileOpensNoPathAndAnEarlierLoadIsReused) {
  const auto stream = kernels::open_stream(Device::cpu(), {});
  const std::unique_ptr<Model> loaded = load_model(trained_model, *stream, make_architecture);
  const std::string path = lm_of("ab ce\n");
  loaded->set_decoding({{"lm-path", path}, {"boost-file", path}});
  std::string warnings;
  EXPECT_EQ(decode_options(*loaded, {}, [&](const std::string& text) { warnings += text; }).guidance, nullptr);
  EXPECT_THAT(warnings, Mentions("--lm-path is ignored", "--boost-file is ignored"));

  const DecodeOptions first = decode_options(*loaded, {{"lm-path", path}});
  std::filesystem::remove(path);
  EXPECT_NE(decode_options(*loaded, {{"lm-path", path}, {"boost", "ab"}}, {}, &first).guidance, nullptr);
  EXPECT_THROW(decode_options(*loaded, {{"lm-path", path}}), Error);
}

TEST_F(LanguageModels, F19TheHeldOutPartCanBeScoredAgainAndLeftOutOfTheText) {
  ASSERT_THAT(run(train_command("run", {"--max-steps", "2", "--val-fraction", "0.25"})), EndedWith(0));
  const std::string ids = dir / "run/held-out-ids.txt";
  const Json held_out = scores(model("run"), train_csv, {"--only-ids", ids});
  EXPECT_EQ(held_out["utterances"].size(), 10);
  EXPECT_DOUBLE_EQ(held_out["cer"].get<double>(), metrics("run", "val_cer").back()["val_cer"].get<double>());
  EXPECT_THAT(lm({"--text", dir / "run/train-text.txt", "--out", dir / "lm.arpa"}).out, Mentions("30 sentences"));
  EXPECT_THAT(eval(scoring + Words{"--only-ids", ids}), EndedWith(1, "held-out-ids.txt line 1", "no row"));
}

TEST_F(LanguageModels, TheBuilderNamesBadLinesAndLeavesNoHalfFile) {
  const Words out{"--out", dir / "lm.arpa"};
  const Words bad{"--text", dir.write("bad.txt", "a b\n\xFF\n")};
  EXPECT_THAT(lm(bad + out + Words{"--strict"}), EndedWith(1, "bad.txt line 2"));
  EXPECT_THAT(lm(out + Words{"--text", dir.write("empty.txt", "\n")}), EndedWith(1, "no text"));
  EXPECT_FALSE(std::filesystem::exists(dir / "lm.arpa"));
  EXPECT_THAT(lm(bad + out + Words{"--manifest", train_csv}), EndedWith(0, "skipped", "bad.txt line 2"));
}

}  // namespace
}  // namespace ds::test::lm_test
