// dsengine-eval --compare-with.
#include "tests/tools/support/program_test.h"

namespace ds::test::compare_test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Compare : public ProgramTest {
 protected:
  Words files(const std::string& references, const std::string& hypotheses, const std::string& others) const {
    return {"--ref",          dir.write("ref", references), "--hyp", dir.write("hyp", hypotheses),
            "--compare-with", dir.write("other", others)};
  }
  // The other file has its own format and order.
  Words sample() const {
    return files("the cat sat (ann-1)\nthe dog ran far (ann-2)\ngo (bo-1)\nno (bo-2)\n",
                 "a cat sat (ann-1)\nthe dog ran far (ann-2)\ngo (bo-1)\nno um (bo-2)\n",
                 "bo-2 no\nann-2 a <b> far\nann-1 that cat sat\nbo-1 go\n");
  }
  static Json json_of(const Words& options) {
    const Finished finished = eval(options + Words{"--json"});
    EXPECT_THAT(finished, EndedWith(0));
    return Json::parse(finished.out);
  }
  Words with_model(const std::string& manifest_path, const std::string& other) const {
    return {"--model-path", trained_model, "--test-manifest", manifest_path,
            "--devices",    "cpu",         "--compare-with",  other};
  }
};

TEST_F(Compare, TwoFilesGiveTheDifferenceAndTheChangesEverywhere) {
  const Json found = json_of(sample())["comparison"];
  EXPECT_DOUBLE_EQ(found["other"]["wer"], 100.0 * 4 / 9);
  EXPECT_NEAR(found["difference"]["wer"], -100.0 * 2 / 9, 1e-9);
  EXPECT_EQ(found["changed"][0], Json::parse(R"({"id": "ann-2", "reference": "the dog ran far",
    "hypothesis": "the dog ran far", "other_hypothesis": "a <b> far", "errors": 0, "other_errors": 3})"));
  EXPECT_EQ(found["changed"].size(), 3);
  EXPECT_EQ(Json::array({found["better"], found["worse"], found["as_good"]}), Json::array({1, 1, 1}));

  const Finished shown = eval(sample() + Words{"--top", "2", "--report", dir / "page.html"});
  EXPECT_EQ(shown.err, "");
  EXPECT_THAT(shown.out, Mentions("the top 2 of 3", "bo-2: 1 word error, and the other has 0", "  other: a <b> far\n",
                                  "22.22%    44.44%      -22.22", "better on 1, worse on 1, and as good on 1"));
  EXPECT_THAT(shown.out, ::testing::EndsWith("\nWER 22.2%  CER 20.0%\n"));
  const std::string page = read_file(dir / "page.html");
  EXPECT_THAT(page, Mentions("Compared with", "-22.22 points", "better by 3", "worse by 1", "<ins>&#60;b&#62;</ins>"));
}

TEST_F(Compare, AgainstAPerfectSystemTheIntervalIsThatOfTheRate) {
  std::string references, hypotheses;
  for (int i = 0; i < 60; ++i) {
    references += fmt::format("a b c d (s{}-{})\n", i % 6, i);
    hypotheses += fmt::format("{} (s{}-{})\n", i % 6 < 2 ? "a x" : i % 5 == 0 ? "a b c" : "a b c d", i % 6, i);
  }
  const Words words = files(references, hypotheses, references) + Words{"--seed", "4"};
  for (const char* unit : {"utterances", "speakers"}) {
    const Json all = json_of(words + Words{"--bootstrap-by", unit});
    EXPECT_EQ(all["comparison"]["confidence_interval"], all["confidence_interval"]);
    EXPECT_EQ(all["confidence_interval"]["resampled"], unit);
  }
  EXPECT_TRUE(json_of(words + Words{"--bootstrap", "0"})["comparison"]["confidence_interval"].is_null());
}

TEST_F(Compare, BothSidesHaveTheSameTextRulesAndUtterances) {
  const Words shouting = files("u1 the cat\nu2 sat\n", "u1 the cat\nu2 sat\n", "u1 THE CAT!\n");
  const Words rules = {"--text-case", "lower", "--remove-punctuation"};
  EXPECT_EQ(json_of(shouting + rules)["comparison"]["other"]["words"]["errors"], 1);
  EXPECT_THAT(eval(shouting), EndedWith(0, "\"u2\" is not in", "other, so its words count as deleted"));
  EXPECT_THAT(eval(shouting + Words{"--strict"}), EndedWith(1, "\"u2\" is not in"));

  const Json blank = json_of(files("a b\n\nc d\n", "a b\n\nc d\n", "a b\num\nc d\n") +
                             Words{"--ref-format", "lines", "--hyp-format", "lines", "--compare-format", "lines"});
  EXPECT_EQ(blank["utterances"].size(), 3);
  EXPECT_EQ(blank["comparison"]["better"], 1);

  const std::string table = dir.write("all.csv", "id,ref,old,new\nu1,a b,a x,a b\nu2,c,c,c\n");
  EXPECT_EQ(json_of({"--ref", table, "--hyp", table, "--hyp-column", "new", "--compare-with", table, "--compare-column",
                     "old"})["comparison"]["better"],
            1);
}

TEST_F(Compare, ASecondModelScoresAsItDoesAloneAndAsTheFileOfItsHypotheses) {
  // It takes another sample rate than the first.
  ASSERT_THAT(train("young", {"--max-steps", "12", "--sample-rate", "16000"}), EndedWith(0));
  const Json own = scores(trained_model, val_csv), alone = scores(model("young"), val_csv);
  const Json both = json_of(with_model(val_csv, model("young")) + Words{"--devices", "cpu:0,cpu:1"});
  EXPECT_EQ(both["words"], own["words"]);
  EXPECT_EQ(both["comparison"]["other"]["characters"], alone["characters"]);
  EXPECT_GT(both["comparison"]["better"], 0);

  std::string lines;
  for (const Json& u : alone["utterances"])
    lines += fmt::format("{}\t{}\n", u["id"].get<std::string>(), u["hypothesis"].get<std::string>());
  const Words with_file = with_model(val_csv, dir.write("young.txt", lines));
  Json from_file = json_of(with_file)["comparison"];
  from_file["with"] = model("young");
  EXPECT_EQ(from_file, both["comparison"]);

  const Json& first = alone["utterances"][0];
  const Json chosen = json_of(with_file + Words{"--only-ids", dir.write("ids", first["id"].get<std::string>())});
  EXPECT_EQ(chosen["comparison"]["other"]["words"], first["words"]);
}

TEST_F(Compare, TwoModelsAreHeldToTheFormThatBothCanWrite) {
  const std::string mixed =
      manifest("mixed.csv", clip("a.wav", tones_for("ab"), "Ab.") + clip("b.wav", tones_for("c"), "c"));
  ASSERT_THAT(train("mixed", {"--train-manifest", mixed, "--max-steps", "1"}), EndedWith(0));
  EXPECT_EQ(scores(model("mixed"), mixed)["utterances"][0]["reference"], "Ab.");
  EXPECT_EQ(scores(model("mixed"), mixed, {"--compare-with", trained_model})["utterances"][0]["reference"], "ab");
  EXPECT_EQ(scores(model("mixed"), mixed,
                   {"--compare-with", trained_model, "--text-case", "upper"})["utterances"][0]["reference"],
            "AB");
}

TEST_F(Compare, ARowThatIsSkippedIsInNeitherScore) {
  const std::string rows = manifest("rows.csv", clip("a.wav", tones_for("ab"), "ab") + "absent.wav,c\n");
  for (const std::string& other : {trained_model, std::string(dir.write("other.txt", "absent\tx\na\tab\n"))}) {
    const Finished finished = eval(with_model(rows, other) + Words{"--json"});
    ASSERT_THAT(finished, EndedWith(1, "incomplete: 1 of the 2 rows"));
    EXPECT_EQ(Json::parse(finished.out)["comparison"]["other"]["words"]["reference"], 1);
    EXPECT_THAT(finished.err, Not(HasSubstr("left out of both")));
  }
}

TEST_F(Compare, WhatCannotBeComparedIsRefused) {
  const std::string text = dir.write("text", "val0 a\n"),
                    turns = dir.write("turns", "SPEAKER r 1 0 1 <NA> <NA> a <NA> <NA>\n");
  const auto refused = [](const char* why) { return EndedWith(2, "--compare-with cannot be used", why); };
  EXPECT_THAT(eval({"--ref", text, "--hyp", text, "--compare-with", trained_model}), refused("no audio"));
  EXPECT_THAT(eval({"--ref", turns, "--hyp", turns, "--compare-with", turns}), refused("RTTM"));
  EXPECT_THAT(eval(with_model(val_csv, turns)), refused("RTTM"));
  EXPECT_THAT(eval(with_model(val_csv, text) + Words{"--tune-lm"}), refused("--tune-lm"));
  EXPECT_THAT(eval(with_model(val_csv, dir / "absent")), EndedWith(1, "absent does not exist"));
  EXPECT_THAT(eval(with_model(val_csv, dir.write("strange", "val0 a\nwho1 b\n"))), EndedWith(1, "\"who1\" is not in"));
  EXPECT_THAT(eval(with_model(val_csv, text) + Words{"--report", text, "--overwrite"}), EndedWith(2, "input"));
  EXPECT_THAT(eval({"--ref", dir.write("r.stm", "t A s 0 1 a\nt A s 1 2 b\n"), "--hyp",
                    dir.write("h.ctm", "t A 0 1 a\nt A 1 1 b\n"), "--compare-with", dir.write("o.txt", "t\ta b\n")}),
              EndedWith(1, "do not divide the references into the same utterances"));

  dir.write("talk/wav.scp", "r " + (dir / "val0.wav").string() + "\n");
  dir.write("talk/rttm", "SPEAKER r 1 0 0.2 <NA> <NA> a <NA> <NA>\n");
  ASSERT_THAT(run(bare_train_command("eend", {"--arch=eend", "--hidden-size=8", "--dim-feedforward=8", "--max-steps=1",
                                              "--train-manifest", dir / "talk"})),
              EndedWith(0));
  EXPECT_THAT(eval(with_model(val_csv, model("eend"))), refused("diarizer"));
  EXPECT_THAT(eval({"--model-path", model("eend"), "--test-manifest", dir / "talk", "--compare-with", text}),
              refused("diarizer"));
}

}  // namespace
}  // namespace ds::test::compare_test
