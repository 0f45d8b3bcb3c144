// The attention recognisers through the programs, and what the trainer gained for them.
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::architectures_test {
namespace {

namespace fs = std::filesystem;

class Architectures : public ProgramTest {
 protected:
  static inline const Words kAttentionModels = {"transformer", "hybrid"};

  // The first of the architecture's tiny variants, on one thread.
  Finished train_tiny(const std::string& architecture, const std::string& folder, const Words& options) const {
    Words command = {"--arch", architecture,   "--features", "log-mel",   "--mel-bands",
                     "8",      "--batch-size", "8",          "--threads", "1"};
    const auto variants = nlohmann::ordered_json::parse(read_file(fixture("tiny/" + architecture + ".json")));
    for (const auto& [name, value] : variants.front().items())
      command.push_back("--" + name + "=" + value.get<std::string>());
    return run(bare_train_command(folder, command + options));
  }

  // A copy of the run as it was when it had just written this checkpoint.
  void rewind(const std::string& from, const std::string& to, int step) const {
    fs::create_directory(dir / to);
    for (const std::string& name :
         {std::string("run.json"), std::string("metrics.jsonl"), fmt::format("checkpoint-{:08}.safetensors", step)})
      fs::copy(dir / from / name, dir / to / name);
  }

  void expect_same_bytes(const std::string& folder, const std::string& other, const std::string& file) const {
    EXPECT_TRUE(read_file(dir / folder / file) == read_file(dir / other / file)) << file;
  }
};

TEST_F(Architectures, P5F19AttentionModelsResumeToTheSameBitsAndValidateAsEvalScores) {
  const Words options = {"--epochs",           "2", "--val-manifest", val_csv, "--checkpoint-per-batch", "3",
                         "--keep-checkpoints", "9", "--decoder",      "beam",  "--beam-width",           "2"};
  for (const std::string& architecture : kAttentionModels) {
    SCOPED_TRACE(architecture);
    ASSERT_THAT(train_tiny(architecture, architecture, options), EndedWith(0, "teacher-forced accuracy"));
    const std::string again = architecture + "-again";
    rewind(architecture, again, 3);
    ASSERT_THAT(train_tiny(architecture, again, options + Words{"--threads", "2"}),
                EndedWith(0, "resuming after step 3"));
    for (const char* file : {"metrics.jsonl", "model.safetensors", "checkpoint-00000010.safetensors"})
      expect_same_bytes(again, architecture, file);

    const Json best = metrics(architecture, "best").back();
    const Json scored = scores(model(architecture), val_csv, {"--batch-size", "3", "--devices", "cpu:0,cpu:1"});
    for (const std::string name : {"wer", "cer", "loss", "teacher_forced_accuracy"})
      EXPECT_EQ(scored[name], best["val_" + name]) << name;
  }
}

TEST_F(Architectures, F23DecodingEndsOnLongAndOnMeaninglessAudioAndFlagsACap) {
  std::string phrases;
  while (tones_for(phrases).size() < size_t{90} * kToneRate) phrases += "abc dead cab bead ace deed ";
  const std::string csv = manifest(
      "long.csv", clip("loop.wav", tones_for(phrases), "abc") + clip("hiss.wav", hiss(int64_t{30} * kToneRate, 1), ""));
  for (const std::string& architecture : kAttentionModels) {
    SCOPED_TRACE(architecture);
    ASSERT_THAT(train_tiny(architecture, architecture, {"--max-steps", "2"}), EndedWith(0));
    EXPECT_EQ(scores(model(architecture), csv, {"--decoder", "beam", "--beam-width", "2"})["utterances"].size(), 2);
    const Finished capped =
        eval({"--model-path", model(architecture), "--test-manifest", csv, "--json", "--decoder", "beam",
              "--beam-width", "2", "--search", "espnet", "--minlenratio", "0.5", "--maxlenratio", "0.01"});
    EXPECT_THAT(capped, EndedWith(0, "\"loop\"", "length limit"));
    EXPECT_EQ(Json::parse(capped.out)["utterances"][0]["capped"], true);
  }
}

TEST_F(Architectures, M2TheReportedHybridTrainsOnFourRanksAsOnOne) {
  const Words options = reported_hybrid_options();
  ASSERT_THAT(run(bare_train_command("four", options + Words{"--devices", "cpu:0,cpu:1,cpu:2,cpu:3"})), EndedWith(0));
  ASSERT_THAT(run(bare_train_command("one", options)), EndedWith(0));
  expect_same_steps("four", "one", {5, 1});
}

TEST_F(Architectures, M3M4TheReportedTransformerTrainsOnAShortLastBatchAndAnyDeviceList) {
  const Words options = {
      "--arch",           "transformer", "--train-manifest", manifest("ten.csv", write_tone_clips(dir, "ten", 10)),
      "--feat_extractor", "vgg_cnn",     "--dropout",        "0.1",
      "--num-layers",     "4",           "--num-heads",      "8",
      "--dim-model",      "512",         "--dim-inner",      "2048",
      "--batch-size",     "8",           "--epochs",         "1"};
  ASSERT_THAT(run(bare_train_command("four", options + Words{"--devices", "cpu:3,cpu:1,cpu:0,cpu:2"})), EndedWith(0));
  ASSERT_THAT(run(bare_train_command("one", options)), EndedWith(0));
  expect_same_steps("four", "one", {8, 2});
}

TEST_F(Architectures, AWorseValidationShrinksAdadeltasEpsilonAndGoesBackToTheBestWeights) {
  const Words options = {"--optimizer",
                         "adadelta",
                         "--lr",
                         "1",
                         "--eps",
                         "0.1",
                         "--max-norm",
                         "0",
                         "--eps-decay",
                         "1e-10",
                         "--criterion",
                         "loss",
                         "--val-manifest",
                         val_csv,
                         "--val-every-steps",
                         "1",
                         "--max-steps",
                         "9",
                         "--keep-checkpoints",
                         "9"};
  ASSERT_THAT(train("run", options), EndedWith(0, "eps of 1e-11, with the weights of step"));
  const std::vector<Json> validations = metrics("run", "val_loss");
  size_t worse = 0;
  while (validations.at(worse).contains("best")) ++worse;
  const auto checkpoint = [&](size_t step) {
    return SafetensorsFile(dir / "run" / fmt::format("checkpoint-{:08}.safetensors", step))
        .read("fc.0.module.1.weight");
  };
  EXPECT_EQ(checkpoint(worse + 1), checkpoint(worse));

  rewind("run", "again", static_cast<int>(worse) + 1);
  fs::copy(dir / "run" / fmt::format("checkpoint-{:08}.safetensors", worse), dir / "again");
  ASSERT_THAT(train("again", options), EndedWith(0, "resuming"));
  expect_same_bytes("again", "run", "checkpoint-00000009.safetensors");
  ASSERT_THAT(train("steady", options + Words{"--eps-decay", "0.999"}), EndedWith(0));
  EXPECT_NE(metrics("steady", "val_loss").at(worse + 1)["val_loss"], validations.at(worse + 1)["val_loss"]);
}

TEST_F(Architectures, EachValidationSetIsReportedOnItsOwn) {
  const std::string other = manifest("other.csv", write_tone_clips(dir, "other", 7));
  const Finished finished = train("run", {"--epochs", "1", "--val-manifest", val_csv, other});
  ASSERT_THAT(finished, EndedWith(0, "other.csv: WER"));
  EXPECT_THAT(finished.out, Mentions("val.csv: WER", "other.csv: WER"));
  const std::vector<Json> lines = metrics("run", "val_cer");
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[1]["set"], other);
  EXPECT_EQ(lines[1]["val_cer"], scores(model("run"), other)["cer"]);
  EXPECT_EQ(lines[2]["val_cer"], scores(model("run"), val_csv, {"--test-manifest", other})["cer"]);
}

TEST_F(Architectures, FineTuningStartsFromTheModelsWeightsSizesAndFeatures) {
  const Words from = {"--finetune-from", trained_model, "--max-steps", "1"};
  ASSERT_THAT(run(bare_train_command("same", from + Words{"--lr", "0"})), EndedWith(0, "tensors kept\n"));
  EXPECT_EQ(SafetensorsFile(model("same")).read("rnns.1.rnn.weight_hh_l0"),
            SafetensorsFile(trained_model).read("rnns.1.rnn.weight_hh_l0"));
  EXPECT_THAT(run(bare_train_command("deeper", from + Words{"--hidden-layers", "3"})), EndedWith(0, "new are rnns.2."));
  EXPECT_THAT(run(bare_train_command("other", from + Words{"--arch", "hybrid"})), EndedWith(2, "--arch deepspeech2"));
}

}  // namespace
}  // namespace ds::test::architectures_test
