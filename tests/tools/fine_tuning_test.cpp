// Text rules and frozen layers, as a user of dsengine-train meets them.
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::fine_tuning_test {
namespace {

class FineTuning : public ProgramTest {
 protected:
  Finished tune(const std::string& folder, const Words& options, const std::string& from = "") const {
    // With no validation set, the last model is the one that is kept.
    const Words tuning = {"--finetune-from", from.empty() ? trained_model : from, "--val-fraction", "0"};
    return run(bare_train_command(folder, tuning + options));
  }
  std::string written_csv() const {
    return manifest("written.csv", clip("x.wav", tones_for("bad cee"), "\"“Bad,” CEE!\"") +
                                       clip("y.wav", tones_for("a bed"), "A bed."));
  }
};

TEST_F(FineTuning, FrozenLayersKeepTheirBitsInEveryModelOfTheRun) {
  const Words options = {"--freeze", "conv",           "rnns.1", "--epochs",    "2",     "--average-last",
                         "2",        "--weight-decay", "0.1",    "--optimizer", "adamw", "--no-freeze-statistics"};
  ASSERT_THAT(tune("run", options + Words{"--devices", "cpu:0,cpu:1"}), EndedWith(0, "frozen: conv.*, rnns.1.* ("));
  const SafetensorsFile before(trained_model);
  for (const char* file : {"model.safetensors", "averaged.safetensors"}) {
    const SafetensorsFile after(dir / "run" / file);
    for (const auto& [name, entry] : before.entries())
      EXPECT_EQ(after.read(name) == before.read(name), name.starts_with("conv.") || name.starts_with("rnns.1."))
          << name;
  }
  EXPECT_THAT(tune("run", options + Words{"--freeze", "fc"}), EndedWith(1, "freeze was"));
}

TEST_F(FineTuning, P5AFrozenRunResumesToTheSameBits) {
  const Words options = {"--freeze", "rnns.0", "--max-steps=4", "--checkpoint-per-batch=2", "--keep-checkpoints=3"};
  ASSERT_THAT(tune("run", options), EndedWith(0));
  const std::string unbroken = read_file(model("run"));
  std::filesystem::remove(model("run"));
  std::filesystem::remove(dir / "run/checkpoint-00000004.safetensors");
  ASSERT_THAT(tune("run", options + Words{"--threads", "3"}), EndedWith(0, "resuming after step 2"));
  EXPECT_TRUE(read_file(model("run")) == unbroken);

  for (const char* file : {"model", "checkpoint-00000002", "checkpoint-00000004"})
    dir.write(std::string("run/") + file + ".safetensors", "damaged");
  ASSERT_THAT(tune("run", options), EndedWith(0, "damaged"));
  EXPECT_TRUE(read_file(model("run")) == unbroken) << "it starts again from the first weights";
}

TEST_F(FineTuning, P5AMostlyFrozenRunSavesWhatChangesAndResumesWithoutItsStartingModel) {
  namespace fs = std::filesystem;
  const std::string start = dir.write("start.safetensors", read_file(trained_model));
  const Words options = {
      "--freeze", "conv", "rnns", "--max-steps=4", "--checkpoint-per-batch=2", "--keep-checkpoints=3"};
  ASSERT_THAT(tune("run", options, start), EndedWith(0));
  const fs::path last = dir / "run/checkpoint-00000004.safetensors";
  const std::string unbroken = read_file(model("run"));
  EXPECT_LT(fs::file_size(last), unbroken.size() / 4);
  fs::create_symlink(last, dir / "link.safetensors");
  EXPECT_EQ(scores(dir / "link.safetensors", val_csv)["loss"], scores(model("run"), val_csv)["loss"]);

  const auto rewind = [&] {
    fs::remove(model("run"));
    fs::remove(last);
  };
  rewind();
  dir.write("run/starting-model.safetensors", "damaged");
  ASSERT_THAT(tune("run", options, start), EndedWith(0, "damaged", "resuming after step 2"));
  rewind();
  dir.write("start.safetensors", unbroken);
  EXPECT_THAT(tune("run", options, start), EndedWith(1, "a different run", "run/starting-model.safetensors"));
  fs::remove(start);
  ASSERT_THAT(tune("run", options, dir / "." / "start.safetensors"), EndedWith(0, "resuming after step 2"));
  EXPECT_TRUE(read_file(model("run")) == unbroken);
  EXPECT_THAT(tune("run", options, dir / "other.safetensors"), EndedWith(1, "other.safetensors"));

  fs::remove(dir / "run/starting-model.safetensors");
  EXPECT_THAT(eval({"--model-path", model("run"), "--test-manifest", val_csv}), EndedWith(0));
  EXPECT_THAT(eval({"--model-path", last, "--test-manifest", val_csv}), EndedWith(1, "starting-model.safetensors"));
}

TEST_F(FineTuning, AFreezeThatMakesNoSenseIsNamed) {
  EXPECT_THAT(tune("a", {"--freeze", "rnns.7"}), EndedWith(2, "\"rnns.7\" matches no tensor", "rnns.0.rnn, rnns.1."));
  EXPECT_THAT(tune("b", {"--freeze", "*"}), EndedWith(2, "no weight to train"));
  EXPECT_THAT(tune("c", {"--freeze", "rnns", "--hidden-layers", "3", "--max-steps", "1"}),
              EndedWith(0, "frozen at their first values, which no --finetune-from gave: rnns.2.*"));
}

TEST_F(FineTuning, ARunIsKnownByItsFirstWeightsAndNotByTheirFile) {
  const Words step = {"--max-steps", "1"};
  ASSERT_THAT(tune("first", step), EndedWith(0));
  ASSERT_THAT(tune("run", step, model("first")), EndedWith(0));
  EXPECT_THAT(tune("run", step, dir / "first/checkpoint-00000001.safetensors"), EndedWith(0, "already finished"));
  EXPECT_THAT(tune("run", step), EndedWith(1, "first weights was"));

  Json record = Json::parse(read_file(dir / "run/run.json"));  // as the release before wrote it
  record.erase("format");
  record["settings"].erase("freeze");
  record["settings"]["training set"] =
      "40 utterances with hash " + record["data"]["training set"].at(0)["hash"].get<std::string>();
  record["settings"]["validation set"] = "none";
  for (const char* key : {"scoring", "model", "data"}) record.erase(key);
  record["settings"]["first weights"] =
      "the model with checksum " + SafetensorsFile(model("first")).metadata().at("checksum");
  dir.write("run/run.json", record.dump());
  EXPECT_THAT(tune("run", step, model("first")), EndedWith(0, "already finished"));
  EXPECT_THAT(tune("run", step), EndedWith(1, "first weights was"));
  EXPECT_THAT(tune("run", step + Words{"--freeze", "conv"}, model("first")), EndedWith(1, "freeze was not given"));
}

TEST_F(FineTuning, F7TextThatTheLabelsCannotSpellEarnsAdvice) {
  EXPECT_THAT(tune("run", {"--train-manifest", written_csv()}),
              EndedWith(1, "'B' (U+0042) is not a label", "--text-case lower would deal with 4",
                        "--remove-punctuation would deal with 5"));
  const Words lower_case = {"--train-manifest", train_csv, "--max-steps", "1"};
  EXPECT_THAT(tune("unknown", lower_case, fixture("hugging_face/wav2vec2-base")),
              EndedWith(1, "--text-case upper would deal with 3", "cannot spell 40 of the 40 rows"));
  EXPECT_THAT(tune("unknown", lower_case + Words{"--allow-unk"}, fixture("hugging_face/wav2vec2-base")),
              EndedWith(1, "most characters"));
}

TEST_F(FineTuning, F19TextRulesAreStoredAndUsedAlikeEverywhere) {
  const std::string csv = written_csv();
  const Words data = {"--train-manifest", csv, "--val-manifest", csv, "--max-steps", "1", "--lr", "0"};
  ASSERT_THAT(tune("run", data + Words{"--text-case", "lower", "--remove-punctuation"}),
              EndedWith(0, "text: NFC, lower case, punctuation removed", "training set: 2 utterances"));
  const Json all = scores(model("run"), csv), validation = metrics("run", "val_loss").at(0);
  EXPECT_EQ(all["utterances"][0]["reference"], "bad cee");
  EXPECT_EQ(all["text"]["text-case"], "lower");
  EXPECT_EQ(all["cer"], validation["val_cer"]);
  EXPECT_NEAR(all["loss"], validation["val_loss"], 1e-5);

  const Json strict = scores(model("run"), csv, {"--no-remove-punctuation"});
  EXPECT_EQ(strict["utterances"][0]["reference"], "“bad,” cee!");
  EXPECT_EQ(strict["loss"], all["loss"]);
  EXPECT_THAT(tune("again", data, model("run")), EndedWith(0, "text: NFC, lower case, punctuation removed"));
  EXPECT_EQ(scores(trained_model, csv, {"--text-case=keep", "--no-remove-punctuation"})["utterances"][0]["reference"],
            "“Bad,” CEE!");
}

TEST_F(FineTuning, F8TheNormalFormDecidesTheLabels) {
  const std::string csv = manifest(
      "t.csv", clip("x.wav", tones_for("cabee"), "caf\u00E9") + clip("y.wav", tones_for("cabee"), "Cafe\u0301"));
  const Words options = {"--train-manifest", csv, "--max-steps", "1", "--unicode-form", "nfd", "--text-case", "upper"};
  ASSERT_THAT(train("run", options), EndedWith(0));
  EXPECT_EQ(Json::parse(SafetensorsFile(model("run")).metadata().at("labels")),
            Json({"_", "A", "C", "E", "F", "\u0301"}));
  const Json scored = scores(model("run"), csv)["utterances"];
  for (const Json& utterance : scored) {
    EXPECT_EQ(utterance["reference"], "CAFE\u0301");
    EXPECT_TRUE(utterance["loss"].is_number());
  }
}

TEST_F(FineTuning, ATokenizerLearnsFromTheTextAsItWillBeTrainedOn) {
  const std::string csv = written_csv(), pieces = dir / "pieces.model";
  const Words rules = {"--text-case", "upper", "--remove-punctuation"};
  ASSERT_THAT(
      run(Words{built("bin/dsengine-data"), "tokenizer", "--manifest", csv, "--vocab-size", "8", "--out", pieces} +
          rules),
      EndedWith(0));
  EXPECT_THAT(
      train("run", Words{"--train-manifest", csv, "--tokenizer", pieces, "--max-steps", "1", "--strict"} + rules),
      EndedWith(0));
}

}  // namespace
}  // namespace ds::test::fine_tuning_test
