// What dsengine-train does when it is given little more than a model and a manifest.
#include "common/options.h"
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::fine_tuning_defaults_test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

class FineTuningDefaults : public ProgramTest {
 protected:
  Finished tune(const std::string& folder, const std::string& from, const Words& options = {}) const {
    return run(bare_train_command(folder, Words{"--finetune-from", from, "--threads", "1"} + options));
  }
  Json settings(const std::string& folder) const {
    return Json::parse(read_file(dir / folder / "run.json"))["settings"];
  }
  static Json metadata(const std::string& path, const std::string& key) {
    return Json::parse(SafetensorsFile(path).metadata().at(key));
  }
  // The value that --help shows for an option.
  static std::string shown(const Words& options, const std::string& option) {
    const std::string help = run(Words{built("bin/dsengine-train"), "--help-all"} + options).out;
    const size_t end = help.find("]\n", help.find("\n  --" + option + ' '));
    const size_t start = help.rfind('[', end) + 1;
    return help.substr(start, end - start);
  }
  // 30 rows that the tiny wav2vec 2.0 can spell, and then so many of `text`.
  std::string rows_ending_in(int count, const std::string& text) const {
    std::string rows;
    for (int i = 0; i < 30 + count; ++i)
      rows += clip(fmt::format("w{}.wav", i), hiss(4000, i), i < 30 ? "AB C" : '"' + text + '"');
    return manifest("written.csv", rows);
  }

  const std::string wav2vec2 = fixture("hugging_face/wav2vec2-base");
};

TEST_F(FineTuningDefaults, ARunThatRuinsTheModelKeepsTheOneItStartedFrom) {
  const Words ruinous = {"--optimizer", "adam", "--lr", "1", "--epochs", "2", "--model-path", dir / "out.safetensors"};
  for (const char* devices : {"cpu", "cpu:0,cpu:1"}) {
    const Finished finished = tune(devices, trained_model, ruinous + Words{"--devices", devices});
    ASSERT_THAT(finished, EndedWith(0, "validation set: 4 utterances", "starting model  validation WER",
                                    "no step did better on validation than the starting model"));
    EXPECT_THAT(finished.out, HasSubstr("(the starting model, which no step improved on)"));
    EXPECT_EQ(scores(dir / "out.safetensors", val_csv), scores(trained_model, val_csv));
    const std::vector<Json> validations = metrics(devices, "val_wer");
    ASSERT_EQ(validations.size(), 3);
    EXPECT_EQ(validations[0]["step"], 0);
    EXPECT_GT(validations[2]["val_wer"], 50);
    EXPECT_EQ(tune(devices, trained_model, ruinous).out, finished.out);
    fs::remove(dir / "out.safetensors");
  }
}

TEST_F(FineTuningDefaults, ARunThatImprovesTheModelKeepsItsOwn) {
  ASSERT_THAT(train("weak", {"--epochs", "1"}), EndedWith(0));
  EXPECT_THAT(tune("run", model("weak"), {"--optimizer", "adam", "--lr", "0.02", "--batch-size", "4"}).out,
              HasSubstr("(step "));
  EXPECT_LT(scores(model("run"), val_csv)["cer"], scores(model("weak"), val_csv)["cer"]);
}

TEST_F(FineTuningDefaults, NothingIsHeldOutOfVeryFewRowsOrAgainstTheUsersWish) {
  EXPECT_THAT(tune("few", trained_model, {"--train-manifest", manifest("few.csv", write_tone_clips(dir, "few", 8))}),
              EndedWith(0, "training set: 8 utterances", "too little data to hold some out"));
  EXPECT_EQ(settings("few")["val-fraction"], "0");
  const Finished all = tune("all", trained_model, {"--val-fraction", "0", "--epochs", "1"});
  EXPECT_THAT(all, EndedWith(0, "training set: 40 utterances"));
  EXPECT_THAT(all.err, Not(HasSubstr("warning")));
}

TEST_F(FineTuningDefaults, ShortClipsDoNotShortenThePiecesOfLongAudio) {
  std::vector<float> samples = tones_for("abc");
  samples.resize(size_t{16} * kToneRate, 0.01F);
  ASSERT_THAT(train("long", {"--train-manifest", manifest("long.csv", train_rows + clip("long.wav", samples, "abc")),
                             "--epochs", "1"}),
              EndedWith(0));
  ASSERT_THAT(run({built("bin/dsengine-convert"), model("long"), dir / "converted.safetensors"}), EndedWith(0));
  ASSERT_THAT(tune("known", dir / "converted.safetensors", {"--max-steps", "1"}), EndedWith(0));
  EXPECT_EQ(metadata(model("known"), "longest_clip"), 16);
  ASSERT_THAT(tune("unknown", wav2vec2, {"--train-manifest", rows_ending_in(0, ""), "--max-steps", "1"}), EndedWith(0));
  EXPECT_DOUBLE_EQ(1.5 * metadata(model("unknown"), "longest_clip").get<double>(), 20);
}

TEST_F(FineTuningDefaults, AtARateOfZeroAConformerStaysAsItIs) {
  const Words tiny = {"--arch=conformer",        "--hidden-size=8",       "--num-hidden-layers=2",
                      "--num-attention-heads=2", "--intermediate-size=8", "--subsampling-conv-channels=2",
                      "--mel-bands=16",          "--layerdrop=0.5",       "--dropout=0",
                      "--activation-dropout=0",  "--attention-dropout=0", "--max-steps=2"};
  ASSERT_THAT(run(bare_train_command("first", tiny)), EndedWith(0));
  EXPECT_EQ(settings("first")["lr"], "0.001");
  ASSERT_THAT(tune("run", model("first"), {"--val-manifest", train_csv, "--lr", "0", "--batch-size", "40"}),
              EndedWith(0));
  const std::vector<Json> validations = metrics("run", "val_loss");
  EXPECT_EQ(validations.back()["val_loss"], validations.front()["val_loss"]);
  EXPECT_NEAR(metrics("run").at(0)["loss"], validations.front()["val_loss"], 1e-3);
}

TEST_F(FineTuningDefaults, HelpAndTheRecordShowTheValuesInForce) {
  const Words tuning = {"--finetune-from", wav2vec2};
  EXPECT_EQ(shown({"--arch", "conformer"}, "lr"), "0.001");
  EXPECT_EQ(shown({"--arch", "conformer", "--optimizer", "adadelta"}, "lr"), "1");
  EXPECT_EQ(shown({"--arch", "wav2vec2"}, "epochs"), "70");
  EXPECT_EQ(shown(tuning + Words{"--config", dir.write("r.yaml", "lr: 0.5\n")}, "lr"), "0.5");
  EXPECT_EQ(shown(tuning + Words{"--config", dir / "r.yaml", "--lr", "0.25"}, "lr"), "0.25");
  EXPECT_EQ(shown(tuning + Words{"--labels-path", "other.json"}, "epochs"), "30");
  ASSERT_THAT(tune("run", wav2vec2, {"--train-manifest", rows_ending_in(0, "")}), EndedWith(0));
  for (const auto& [name, value] :
       Settings{{"epochs", "3"}, {"lr", "5e-05"}, {"layerdrop", "0"}, {"val-fraction", "0.1"}}) {
    EXPECT_EQ(shown(tuning, name), value);
    EXPECT_EQ(settings("run")[name], value);
  }
}

TEST_F(FineTuningDefaults, NoWarmUpOutlastsTheRunUnlessTheRateIsNoamsFactor) {
  const Words tiny = {"--arch=transformer", "--feat_extractor=none", "--num-layers=1", "--num-heads=1", "--dim-model=8",
                      "--dim-key=4",        "--dim-value=4",         "--dim-inner=8",  "--max-steps=1"};
  ASSERT_THAT(run(bare_train_command("first", tiny)), EndedWith(0));
  const Words tuning = {"--finetune-from", model("first")};
  EXPECT_EQ(shown(tuning, "warmup-steps"), "0");
  EXPECT_EQ(shown(tuning, "lr"), "5e-05");
  EXPECT_EQ(shown(tuning + Words{"--lr", "1e-4"}, "lr-schedule"), "linear");
  EXPECT_EQ(shown(tuning + Words{"--lr", "0.5"}, "lr-schedule"), "noam");
  EXPECT_EQ(shown(tuning + Words{"--lr-schedule", "noam"}, "lr"), "1");
  EXPECT_EQ(shown(tuning + Words{"--lr-schedule", "noam"}, "warmup-steps"), "4000");
}

TEST_F(FineTuningDefaults, F7AFewUnspeltRowsAreSkippedAndMoreStopTheRun) {
  const Words step = {"--max-steps", "1", "--val-fraction", "0", "--train-manifest"};
  EXPECT_THAT(tune("few", wav2vec2, step + Words{rows_ending_in(2, "A 7")}),
              EndedWith(0, "skipped \"w30\"", "skipped \"w31\"", "'7'", "training set: 30 utterances"));
  EXPECT_THAT(tune("more", wav2vec2, step + Words{rows_ending_in(11, "a, 7")}),
              EndedWith(1, "cannot spell 11 of the 41 rows", "Give --text-case upper --remove-punctuation.",
                        "--spell-numbers LANG", "--extend-labels", "--allow-unk"));
  EXPECT_FALSE(fs::exists(dir / "more"));
  const Finished accents = tune("accents", wav2vec2, step + Words{rows_ending_in(11, "Á")});
  EXPECT_THAT(accents, EndedWith(1, "--extend-labels"));
  EXPECT_THAT(accents.err, Not(::testing::AnyOf(HasSubstr("--spell-numbers"), HasSubstr("--text-case"))));
  EXPECT_THAT(tune("hyphens", wav2vec2, step + Words{rows_ending_in(11, "A-B, C"), "--remove-punctuation"}),
              EndedWith(0, "training set: 41 utterances"));
}

TEST_F(FineTuningDefaults, UnkIsLearntOnlyWhereItIsMeant) {
  const auto unknowns = [&](const std::string& folder, const std::string& text, const Words& options) {
    const Words words = {"--max-steps", "1", "--val-fraction", "0", "--train-manifest", rows_ending_in(11, text)};
    EXPECT_THAT(tune(folder, wav2vec2, words + options), EndedWith(0, "training set: 41 utterances"));
    const Json labels = metadata(model(folder), "labels");
    return metadata(model(folder), "label_counts")
        .at(std::find(labels.begin(), labels.end(), "<unk>") - labels.begin());
  };
  EXPECT_EQ(unknowns("written", "A <unk> B", {}), 11);
  EXPECT_EQ(unknowns("allowed", "A 7", {"--allow-unk"}), 11);
  EXPECT_EQ(unknowns("espnet", "A 7", {"--dict", dir.write("units.txt", "<unk> 1\n<space> 2\nA 3\nB 4\nC 5\n")}), 11);
  EXPECT_EQ(unknowns("extended", "A 7", {"--extend-labels"}), 0);
  EXPECT_EQ(unknowns("spelt", "A 7", {"--extend-labels", "--spell-numbers", "en", "--text-case", "upper"}), 0);
  EXPECT_THAT(metadata(model("spelt"), "labels").dump(), HasSubstr(R"("E","N","S","V"])"));
}

TEST_F(FineTuningDefaults, TheOtherCaseIsAddedToTheLabelsOnlyOnRequest) {
  const Words options = {"--train-manifest", rows_ending_in(11, "ab 7"), "--extend-labels", "--max-steps", "1"};
  EXPECT_THAT(tune("one", wav2vec2, options), EndedWith(0, "labels: 1 added: 7\n"));
  EXPECT_THAT(tune("both", wav2vec2, options + Words{"--text-case", "keep"}), EndedWith(0, "labels: 3 added: 7 a b\n"));
}

TEST_F(FineTuningDefaults, ExtendedLabelsLeaveTheModelSayingWhatItSaid) {
  const std::string csv = manifest("more.csv", train_rows + clip("new.wav", tones_for("abc de"), "a7 你"));
  int runs = 0;
  for (const std::string& origin : {trained_model, wav2vec2, fixture("parakeet/4x").string()}) {
    const std::string folder = std::to_string(++runs);
    const Words options = {"--finetune-from",  origin,
                           "--train-manifest", csv,
                           "--save-folder",    dir / folder,
                           "--extend-labels",  "--lr=0",
                           "--max-steps=1",    "--val-fraction=0",
                           "--devices=cpu"};
    const Finished finished = run(Words{built("bin/dsengine-train")} + options);
    ASSERT_THAT(finished, EndedWith(0, "你"));
    EXPECT_THAT(finished.err, Not(HasSubstr("is not a label")));
    const Words as_written = {"--text-case", "keep", "--no-remove-punctuation"};
    const Json before = scores(origin, val_csv, as_written), after = scores(model(folder), val_csv, as_written);
    for (size_t i = 0; i < before["utterances"].size(); ++i)
      EXPECT_EQ(after["utterances"][i]["hypothesis"], before["utterances"][i]["hypothesis"]);
    if (origin != trained_model) {
      ASSERT_THAT(run({built("bin/dsengine-convert"), model(folder), dir / folder / "export/"}), EndedWith(0));
      EXPECT_EQ(scores(dir / folder / "export", csv), scores(model(folder), csv));
    }
  }
}

}  // namespace
}  // namespace ds::test::fine_tuning_defaults_test
