// What a save folder says of its run is true, also of a run that an earlier release began.
#include "tests/tools/support/program_test.h"

namespace ds::test::run_state_test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

class RunState : public ProgramTest {
 protected:
  void remove_checkpoints(const std::string& folder) const {
    for (const auto& file : fs::directory_iterator(dir / folder)) {
      if (file.path().filename().string().starts_with("checkpoint-")) fs::remove(file);
    }
  }
  // A stored run goes on as the release that began it did. Its `ending.jsonl` has that release's last two lines.
  void expect_same_ending(const std::string& name, const Words& command) const {
    fs::copy(fixture("models/" + name), dir / "run");
    ASSERT_THAT(run(command), EndedWith(0, "resuming after step"));
    fs::create_directory(dir / "ending");
    fs::copy(dir / "run/ending.jsonl", dir / "ending/metrics.jsonl");
    for (const char* key : {"loss", "val_loss"}) {
      const Json found = metrics("run", key).back(), expected = metrics("ending", key).back();
      for (const auto& [field, value] : expected.items()) {
        if (value.is_number()) {
          EXPECT_NEAR(found.at(field), value, 1e-2 * value.get<double>()) << field;
        }
      }
    }
    EXPECT_THAT(run(command), EndedWith(0, "already finished"));
  }
};

TEST_F(RunState, OtherAudioOfTheSameLengthIsAnotherRun) {
  const auto write = [&](const std::string& name, uint64_t seed) {
    dir.write(name, wav_bytes(hiss(4000, seed), {.sample_rate = kToneRate}));
  };
  const std::map<std::string, std::string> roles = {
      {"train0.wav", "training"}, {"val0.wav", "validation"}, {"noise/n.wav", "noise"}};
  for (const auto& [name, role] : roles) write(name, 1);
  const Words options = {"--epochs", "1", "--val-manifest", val_csv, "--noise-dir", dir / "noise"};
  ASSERT_THAT(train("run", options), EndedWith(0));
  for (const auto& [name, role] : roles) {
    const auto written = fs::last_write_time(dir / name);
    write(name, 2);
    fs::last_write_time(dir / name, written);
    EXPECT_THAT(train("run", options), EndedWith(1, role + " audio was", "restore"));
    write(name, 1);
    EXPECT_THAT(train("run", options), EndedWith(0, "already finished"));
  }
}

TEST_F(RunState, P5MoreEpochsOrStepsExtendARun) {
  const Words options = {"--val-manifest", val_csv, "--dropout", "0.2"};
  ASSERT_THAT(train("unbroken", options + Words{"--epochs", "4"}), EndedWith(0));
  ASSERT_THAT(train("run", options + Words{"--epochs", "1"}), EndedWith(0));
  EXPECT_THAT(train("run", options + Words{"--max-steps", "20"}),
              EndedWith(0, "extending the run from 10 to 20 steps", "goes on as it was", "resuming after step 10"));
  EXPECT_THAT(train("run", options + Words{"--epochs", "4"}), EndedWith(0, "from 20 to 40 steps"));
  EXPECT_TRUE(read_file(model("run")) == read_file(model("unbroken")));
  EXPECT_EQ(metrics("run", "step"), metrics("unbroken", "step"));
  EXPECT_THAT(train("run", options + Words{"--epochs", "3"}),
              EndedWith(1, "has taken 40 steps", "cannot end at step 30"));
  EXPECT_THAT(train("run", options), EndedWith(1, "a run of 40 steps", "give --epochs or --max-steps"));
  EXPECT_THAT(train("run", options + Words{"--epochs", "5", "--lr", "1"}), EndedWith(1, "lr was"));
  EXPECT_THAT(train("run", options + Words{"--epochs", "4"}), EndedWith(0, "already finished"));

  ASSERT_THAT(train("linear", {"--lr-schedule", "linear", "--max-steps", "5"}), EndedWith(0));
  EXPECT_THAT(train("linear", {"--lr-schedule", "linear", "--max-steps", "11"}),
              EndedWith(0, "the schedule is now that of a run of this length", "from 0 to 0.01"));
  EXPECT_DOUBLE_EQ(metrics("linear").at(5)["lr"], 0.01);
}

TEST_F(RunState, AnOptionThatIsLeftOutIsNotTakenFromTheRun) {
  ASSERT_THAT(train("run", {"--epochs", "1", "--spec-augment"}), EndedWith(0));
  EXPECT_THAT(train("run", {"--epochs", "1"}), EndedWith(1, "spec-augment was true"));
}

TEST_F(RunState, P6ARunWhoseCheckpointsAreGoneKeepsItsLogs) {
  ASSERT_THAT(train("run", {"--epochs", "2"}), EndedWith(0));
  const std::string log = read_file(dir / "run/metrics.jsonl");
  remove_checkpoints("run");
  EXPECT_THAT(train("run", {"--epochs", "3"}), EndedWith(1, "checkpoints of the run", "are gone"));
  EXPECT_THAT(train("run", {"--epochs", "2"}), EndedWith(0, "already finished"));
  fs::remove(model("run"));
  EXPECT_THAT(train("run", {"--epochs", "2"}), EndedWith(1, "are gone"));
  EXPECT_THAT(train("run", {"--epochs", "2", "--seed", "1"}), EndedWith(1, "different run"));
  EXPECT_EQ(read_file(dir / "run/metrics.jsonl"), log);
}

TEST_F(RunState, AHubNameIsNoPlaceToWrite) {
  const Words in_folder = {"env", "-C", dir.path()};
  for (const char* option : {"--model-path", "--save-folder"})
    EXPECT_THAT(run(in_folder + train_command("run", {option, "hf:owner/name"})),
                EndedWith(2, option, "--finetune-from"));
  EXPECT_THAT(run(in_folder + Words{built("bin/dsengine-convert"), fixture("parakeet/4x"), "hf:owner/name"}),
              EndedWith(2, "hub"));
  EXPECT_FALSE(fs::exists(dir / "hf:owner"));
}

TEST_F(RunState, ARecipeCannotAllowPipes) {
  dir.write("piped/wav.scp", fmt::format("a touch {0}/ran; cat {0}/train0.wav |\n", dir.path().string()));
  dir.write("piped/text", "a a\n");
  const Words recipe = {"--config", dir.write("borrowed.yaml", "allow_pipes: true\n")};
  const auto refused = EndedWith(1, "borrowed.yaml line 1", "only as --allow-pipes on the command line");
  const Words training = recipe + Words{"--train-manifest", dir / "piped", "--max-steps", "1"};
  EXPECT_THAT(train("run", training), refused);
  EXPECT_THAT(eval(recipe + Words{"--model-path", trained_model, "--test-manifest", dir / "piped"}), refused);
  EXPECT_THAT(run(Words{built("bin/dsengine-diarize"), "--model-path", trained_model, dir / "piped"} + recipe),
              refused);
  EXPECT_FALSE(fs::exists(dir / "ran"));
  const Finished allowed = train("run", training + Words{"--allow-pipes"});
  EXPECT_THAT(allowed, EndedWith(0));
  EXPECT_THAT(allowed.err, Not(HasSubstr("ignored")));
}

TEST_F(RunState, FineTuningOfFormat1KeepsItsDefaultsAndItsSplit) {
  expect_same_ending("format1-fine-tuning",
                     bare_train_command("run", {"--finetune-from", trained_model, "--val-fraction", "0.2"}));
  EXPECT_EQ(read_file(dir / "run/held-out-ids.txt"), read_file(fixture("models/format1-fine-tuning/held-out-ids.txt")));
}

TEST_F(RunState, ARunOfFormat1GoesOnWithTheRowsThatItHad) {
  std::string rows = train_rows;
  for (int i = 0; i < 12; ++i) rows += fmt::format("absent.wav,a\nval{}.wav,\n", i);
  expect_same_ending("format1-lost-rows",
                     bare_train_command("run", {"--finetune-from", fixture("hugging_face/wav2vec2-base"), "--text-case",
                                                "upper", "--epochs", "6", "--val-manifest", val_csv, "--train-manifest",
                                                manifest("lost.csv", rows)}));
}

TEST_F(RunState, ARunOfFormat1KeepsTheFormOfItsScores) {
  fs::copy(fixture("models/format1-fine-tuning"), dir / "run");
  ASSERT_THAT(run(bare_train_command("run", {"--finetune-from", trained_model})), EndedWith(0, "resuming"));
  EXPECT_EQ(Json::parse(read_file(dir / "run/run.json"))["scoring"], Json::parse(R"({
      "unicode-form": "nfc", "text-case": "keep", "turkish-i": "false", "remove-punctuation": "false",
      "remove-hyphens": "false", "spell-numbers": ""})"));
}

TEST_F(RunState, AnUnfinishedRunCanBeShortened) {
  fs::copy(fixture("models/format2-run"), dir / "run");
  EXPECT_THAT(train("run", {"--hidden-size", "4", "--val-fraction", "0.2", "--max-steps", "95"}),
              EndedWith(0, "shortening the run from 96 to 95 steps"));
  EXPECT_EQ(metrics("run").size(), 95);
}

TEST_F(RunState, ARunOfFormat2GoesOn) {
  expect_same_ending("format2-run",
                     train_command("run", {"--hidden-size", "4", "--val-fraction", "0.2", "--epochs", "12"}));
}

// The bias before BatchNorm has only rounding for a gradient. With the default --eps, Adam makes whole steps of that,
// and the scores of so young a model then depend on the compiler.
TEST_F(RunState, ARunOfFormat3GoesOn) {
  expect_same_ending("format3-run", train_command("run", {"--hidden-size", "4", "--val-fraction", "0.2", "--epochs",
                                                          "2", "--eps", "1e-4"}));
}

TEST_F(RunState, AnotherFormOfScoresIsAnotherRun) {
  fs::copy(fixture("models/format2-run"), dir / "old");
  const Words options = {"--hidden-size", "4", "--val-fraction", "0.2", "--epochs", "12"};
  EXPECT_THAT(train("old", options + Words{"--text-case", "keep"}), EndedWith(1, "scoring's text-case was lower"));
  ASSERT_THAT(train("run", {"--max-steps", "1", "--text-case", "keep"}), EndedWith(0));
  EXPECT_THAT(train("run", {"--max-steps", "1"}), EndedWith(1, "scoring's text-case was keep and is now lower"));
}

}  // namespace
}  // namespace ds::test::run_state_test
