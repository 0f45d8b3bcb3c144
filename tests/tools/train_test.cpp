// dsengine-train as a user runs it. F-numbers are the failure kinds of docs/contributing.md.
#include <unistd.h>

#include "common/file.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::train_test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;
using Train = ProgramTest;

int utterances_in(const std::vector<Json>& steps) {
  int count = 0;
  for (const Json& step : steps) count += step["utterances"].get<int>();
  return count;
}

TEST_F(Train, LearnsToReadClipsThatItHasNotHeard) {
  const Finished finished = train("run", {"--epochs", "15"});
  ASSERT_THAT(finished, EndedWith(0, "device: cpu:0", "epoch 15/15", "audio s/s", "left", "hypothesis:"));
  EXPECT_THAT(finished.err, Not(HasSubstr("\r")));
  EXPECT_THAT(finished.out, HasSubstr(model("run")));
  EXPECT_LT(scores(model("run"), val_csv)["cer"], 5);

  const std::vector<Json> steps = metrics("run");
  ASSERT_EQ(steps.size(), 150);
  EXPECT_EQ(utterances_in(steps), 15 * 40);
  EXPECT_EQ(steps.back()["step"], 150);
  EXPECT_EQ(steps.back()["epoch"], 15);
  EXPECT_GT(steps.back()["grad_norm"], 0);
  EXPECT_DOUBLE_EQ(steps[10]["lr"], 0.02 / 1.1);
}

TEST_F(Train, P5ThreadsAndWorkersDoNotChangeOneBit) {
  const Words options = {"--epochs", "2", "--dropout", "0.2", "--augment", "--spec-augment", "--val-fraction", "0.2"};
  ASSERT_THAT(train("one", options + Words{"--num-workers", "1"}), EndedWith(0));
  ASSERT_THAT(train("many", options + Words{"--threads", "3", "--num-workers", "4"}), EndedWith(0));
  ASSERT_THAT(train("reseeded", options + Words{"--seed", "1"}), EndedWith(0));
  EXPECT_TRUE(read_file(model("one")) == read_file(model("many")));
  EXPECT_EQ(metrics("one", "step"), metrics("many", "step"));
  EXPECT_NE(metrics("one"), metrics("reseeded"));
}

TEST_F(Train, F19TheBestValidationScoreIsWhatEvalReports) {
  ASSERT_THAT(
      train("run", {"--epochs", "4", "--val-manifest", val_csv, "--augment", "--spec-augment", "--dropout", "0.3"}),
      EndedWith(0));
  const std::vector<Json> validations = metrics("run", "val_wer");
  ASSERT_EQ(validations.size(), 4);
  const auto rank = [](const Json& line) { return std::tie(line["val_wer"], line["val_cer"], line["val_loss"]); };
  const Json best =
      *std::min_element(validations.begin(), validations.end(), [&](auto& a, auto& b) { return rank(a) < rank(b); });
  for (int repeat = 0; repeat < 2; ++repeat) {
    const Json scored = scores(model("run"), val_csv);
    EXPECT_EQ(std::tie(scored["wer"], scored["cer"], scored["loss"]), rank(best));
  }
}

TEST_F(Train, F1ATranscriptNeedsAFrameBetweenDoubledLetters) {
  // 16 and 18 feature frames become 8 and 9.
  const std::string csv = manifest("f1.csv", clip("eight.wav", std::vector(15 * 80, 0.1F), "balloon") +
                                                 clip("nine.wav", std::vector(17 * 80, 0.1F), "balloon"));
  EXPECT_THAT(train("run", {"--train-manifest", csv, "--epochs", "6", "--speed-perturb", "--speed-min", "1.2",
                            "--speed-max", "1.3"}),
              EndedWith(0, "skipped \"eight\"", "f1.csv line 2", "8 output frames", "at least 9", "\"nine\"",
                        "keeps its own speed"));
  const std::vector<Json> steps = metrics("run");
  EXPECT_EQ(utterances_in(steps), 6);
  for (const Json& step : steps) EXPECT_GT(step["loss"], 0);
}

TEST_F(Train, F2P6AllBadRowsAreNamedInOnePass) {
  const Words options = {"--train-manifest", manifest("f2.csv", unreadable_rows() + write_tone_clips(dir, "good", 6)),
                         "--epochs", "1"};
  EXPECT_THAT(train("run", options), EndedWith(0, "f2.csv line 2", "line 3", "line 4", "line 5", "4 rows skipped"));
  EXPECT_EQ(utterances_in(metrics("run")), 6);
  EXPECT_THAT(train("strict", options + Words{"--strict"}),
              EndedWith(1, "line 2", "line 3", "line 4", "line 5", "--strict"));
  EXPECT_THAT(train("none", {"--train-manifest", manifest("none.csv", unreadable_rows())}),
              EndedWith(1, "line 5", "no row"));
  EXPECT_FALSE(fs::exists(dir / "strict") || fs::exists(dir / "none"));
}

TEST_F(Train, F3F4F21SilenceTinyClipsAndEmptyTextsGiveFiniteSteps) {
  const std::string rows = clip("zeros.wav", std::vector(2 * kToneRate, 0.0F), "") +
                           clip("quiet.wav", tones_for("c"), "") + clip("one.wav", {0.5F}, "ab") +
                           clip("few.wav", std::vector(200, 0.5F), "a");
  EXPECT_THAT(train("run", {"--train-manifest", manifest("odd.csv", rows + train_rows), "--epochs", "2"}),
              EndedWith(0, "\"zeros\"", "silence", "skipped \"one\""));
  const std::vector<Json> steps = metrics("run");
  EXPECT_EQ(utterances_in(steps), 2 * 43);
  for (const Json& step : steps) EXPECT_TRUE(step["loss"].is_number() && step["grad_norm"].is_number()) << step;
}

TEST_F(Train, F7CharactersThatAreNotLabelsAreListed) {
  const std::string labels = dir.write("labels.json", R"(["a", "b", "c", "d", "e", " ", "_"])");
  const std::string csv = manifest("f7.csv", clip("room.wav", tones_for("abcde"), "a7 7") + train_rows);
  EXPECT_THAT(train("run", {"--train-manifest", csv, "--labels-path", labels, "--epochs", "15"}),
              EndedWith(0, "U+0037", "2 times", "skipped \"room\"", "f7.csv line 2"));
  EXPECT_LT(scores(model("run"), val_csv)["cer"], 5) << "with the blank last";
  EXPECT_THAT(train("twice", {"--labels-path", dir.write("twice.json", R"(["_", "a", "a"])")}),
              EndedWith(1, "twice.json", "'a'"));
}

TEST_F(Train, F11MemoryAndOpenFilesStayFlat) {
  Process process(train_command("run", {"--max-steps", "5000", "--batch-size", "1", "--val-manifest", val_csv,
                                        "--val-every-steps", "50", "--checkpoint-every-epochs", "0", "--augment"}));
  const fs::path proc = "/proc/" + std::to_string(process.pid());
  std::vector<int64_t> pages, files;
  // Sampled by progress, not by time: a line of metrics.jsonl has about 150 bytes.
  for (const uintmax_t bytes : {150'000, 550'000}) {
    std::error_code absent;
    while (process.running() && (fs::file_size(dir / "run/metrics.jsonl", absent) < bytes || absent)) usleep(1000);
    const std::string sizes = read_file(proc / "statm");
    pages.push_back(std::stoll(sizes.substr(sizes.find(' '))));
    files.push_back(std::distance(fs::directory_iterator(proc / "fd"), {}));
  }
  ASSERT_THAT(process.wait(), EndedWith(0));
  EXPECT_EQ(metrics("run").size(), 5000);
  ASSERT_GT(pages[1], 0) << "the run ended before it was measured";
  EXPECT_LT((pages[1] - pages[0]) * sysconf(_SC_PAGESIZE), 3 << 20);
  EXPECT_LE(files[1], files[0] + 3);  // each loader thread may be reading a clip
}

TEST_F(Train, F12DivergenceStopsTheRunAndKeepsTheLastGoodModel) {
  // The rate climbs through a long warm-up, so that early epochs are sound and later ones are not.
  const Finished finished =
      train("run", {"--optimizer", "sgd", "--lr", "1e6", "--weight-decay", "1", "--learning-anneal", "1",
                    "--warmup-steps", "5000000", "--max-norm", "0", "--max-nonfinite-steps", "4"});
  EXPECT_THAT(finished, EndedWith(1, "was skipped", "diverged", "4 steps in a row", "keeps the model of step"));
  const std::vector<Json> steps = metrics("run");
  EXPECT_EQ(metrics("run", "skipped").size(), 4);
  for (const Json& step : steps) EXPECT_NE(step["loss"], 0);
  EXPECT_TRUE(scores(model("run"), val_csv)["loss"].is_number());
}

TEST_F(Train, F12WeightsThatAFiniteStepRuinedAreNeverKeptOrCalledFinished) {
  // Each epoch is one step, and so a chance to save. Decay multiplies the weights by a million each time.
  const Words options = {"--optimizer", "sgd",        "--lr", "1e6",          "--weight-decay",
                         "1",           "--max-norm", "0",    "--batch-size", "40"};
  EXPECT_THAT(train("run", options + Words{"--epochs", "9"}), EndedWith(1, "diverged"));
  const int64_t first_bad = metrics("run", "skipped").at(0)["step"];
  const Json record = Json::parse(read_file(dir / "run/run.json"));
  EXPECT_LT(record["model_step"], first_bad - 1);
  EXPECT_EQ(record["finished"], false);
  EXPECT_THAT(train("short", options + Words{"--epochs", std::to_string(first_bad - 1)}),
              EndedWith(1, "its last weights"));
}

TEST_F(Train, AFinishedRunRepeatsItsScoresAndMendsADamagedModel) {
  const Words options = {"--epochs", "3", "--val-manifest", val_csv, "--average-last", "2"};
  const std::string results = train("run", options).out, bytes = read_file(model("run"));
  EXPECT_THAT(results, Mentions("validation: WER", "averaged"));
  EXPECT_EQ(train("run", options).out, results);
  fs::resize_file(model("run"), 100);
  EXPECT_THAT(train("run", options), EndedWith(0, "damaged", "model.safetensors"));
  EXPECT_TRUE(read_file(model("run")) == bytes);
}

TEST_F(Train, P6OtherProgramsFilesAreLeftAlone) {
  const fs::path report = dir.write("run/report.html", "mine"),
                 partial = dir.write("other/big.safetensors.partial", "");
  EXPECT_THAT(train("run", {"--epochs", "1"}), EndedWith(1, "--save-folder"));
  EXPECT_EQ(read_file(report), "mine");
  EXPECT_THAT(train("other", {"--epochs", "1"}), EndedWith(0));
  EXPECT_TRUE(fs::exists(partial));
}

TEST_F(Train, RecipesAreLayeredAndTheCommandLineHasTheLastWord) {
  const std::string tweak = dir.write("tweak.yaml", "# old line ends\rlr: 0.5\rbatch-seconds: 100\r");
  ASSERT_THAT(train("run", {"--config", tweak, "--batch-size", "3", "--max-steps", "1"}), EndedWith(0));
  EXPECT_EQ(metrics("run")[0]["lr"], 0.5);
  EXPECT_EQ(metrics("run")[0]["utterances"], 3);
  EXPECT_EQ(Json::parse(read_file(dir / "run/run.json"))["settings"]["hidden-size"], "16");
}

TEST_F(Train, P6AModelIsNeverOverwrittenByADifferentRun) {
  ASSERT_THAT(train("run", {"--epochs", "1"}), EndedWith(0));
  const std::string first = read_file(model("run")), log = read_file(dir / "run/metrics.jsonl");
  EXPECT_THAT(train("run", {"--epochs", "1", "--threads", "2"}), EndedWith(0, "already finished"));
  EXPECT_THAT(train("run", {"--epochs", "1", "--lr", "0.5"}),
              EndedWith(1, "different run", "lr was 0.02 and is now 0.5"));
  EXPECT_THAT(train("run", {"--epochs", "1", "--train-manifest", val_csv}), EndedWith(1, "training set was 40"));
  fs::remove(dir / "run/run.json");
  EXPECT_THAT(train("run", {"--epochs", "1"}), EndedWith(1, "holds a model", "--save-folder"));
  EXPECT_TRUE(read_file(model("run")) == first);
  EXPECT_EQ(read_file(dir / "run/metrics.jsonl"), log);
}

TEST_F(Train, TwoRunsCannotShareAFolder) {
  fs::create_directory(dir / "run");
  File other = File::append(dir / "run/.lock");
  ASSERT_EQ(other.try_lock(), File::Lock::taken);
  EXPECT_THAT(train("run", {"--epochs", "1"}), EndedWith(1, "another run"));
}

TEST_F(Train, P6ASaveThatFailsIsAnErrorAndLeavesNoHalfFile) {
  const Words limited = {"bash", "-c", "ulimit -f 32 && exec \"$@\"", "bash"};
  EXPECT_THAT(run(limited + train_command("run", {"--epochs", "1"})),
              EndedWith(1, "cannot write", ".safetensors", "too large"));
  for (const auto& file : fs::directory_iterator(dir / "run"))
    EXPECT_THAT(file.path().filename(), Not(HasSubstr("safetensors")));
}

TEST_F(Train, WrongOptionsGetAClearErrorAndStatus2) {
  EXPECT_THAT(train("run", {"--hiden-size", "3"}), EndedWith(2, "did you mean --hidden-size"));
  EXPECT_THAT(train("run", {"--epochs", "-1"}), EndedWith(2, "--epochs", "at least 1"));
  EXPECT_THAT(train("run", {"--val-manifest", ""}), EndedWith(2, "--val-manifest", "value"));
  EXPECT_THAT(train("run", {"--epochs"}), EndedWith(2, "--epochs needs a value"));
  EXPECT_THAT(train("run", {"--arch", "jasper"}), EndedWith(2, "deepspeech2", "jasper"));
  EXPECT_THAT(train("run", {"--conv-channels", "4,4"}), EndedWith(2, "2 convolutions"));
  EXPECT_THAT(train("run", {"--devices", "tpu"}), EndedWith(2, "--devices", "tpu"));
  EXPECT_THAT(train("run", {"--devices", "cuda:99"}), EndedWith(1, "cannot use cuda:99"));
  EXPECT_THAT(train("run", {"--epochs", "1", "stray.csv"}), EndedWith(2, "stray.csv"));
  EXPECT_THAT(run({built("bin/dsengine-train")}), EndedWith(2, "--train-manifest"));
  EXPECT_THAT(train("run", {"--max-steps", "1", "--momentum", "0.5"}), EndedWith(0, "--momentum has no effect"));
}

TEST_F(Train, RecipeErrorsNameTheLine) {
  const auto with_recipe = [&](const std::string& text) {
    return train("run", {"--config", dir.write("r.yaml", text)});
  };
  EXPECT_THAT(with_recipe("lr: 0.1\nepoch: 3\n"), EndedWith(2, "r.yaml line 2", "did you mean --epochs"));
  EXPECT_THAT(with_recipe("# nothing\n"), EndedWith(2, "r.yaml", "no option"));
  EXPECT_THAT(with_recipe("lr: 0.1\n\nlr: 0.2\n"), EndedWith(2, "line 3", "twice"));
  EXPECT_THAT(with_recipe("network:\n  hidden-size: 3\n"), EndedWith(2, "line 2", "no sections"));
  EXPECT_THAT(with_recipe("lr: 0.1\nepochs: [1\n"), EndedWith(2, "r.yaml line", "YAML"));
  EXPECT_THAT(with_recipe("lr: " + std::string(100000, '[')), EndedWith(2, "r.yaml"));
}

TEST_F(Train, HelpShowsDefaultsAndEveryShippedRecipeIsValid) {
  EXPECT_THAT(run({built("bin/dsengine-train"), "--help-all"}).out,
              Mentions("--hidden-size INT", "[800]", "--[no-]bidirectional", "[0.0003]"));
  const std::string labels = dir.write("labels.json", R"(["_", "a", "b", "c", "d", "e", " "])");
  // Saving these at full size would take gigabytes.
  const std::map<std::string, Words> narrower = {
      {"an4-wav2vec2", {"--finetune-from", fixture("hugging_face/wav2vec2-base"), "--labels-path", labels}},
      {"an4-parakeet", {"--finetune-from", fixture("parakeet/tdt"), "--extend-labels"}},
      {"an4-whisper", {"--finetune-from", fixture("whisper/model")}},
      {"librispeech-hybrid", {"--eunits", "16", "--eprojs", "16", "--dunits", "16", "--adim", "16"}},
      {"librispeech-deepspeech2", {"--hidden-size", "16"}}};
  int recipes = 0;
  for (const auto& recipe : fs::directory_iterator(fixture("../../data/recipes"))) {
    const std::string name = recipe.path().stem();
    if (name.find("eend") != std::string::npos) continue;  // they need conversations: see diarize_test.cpp
    const Words options = {"--config",     recipe.path(), "--max-steps",    "1",
                           "--batch-size", "2",           "--val-fraction", "0.05"};
    const Finished finished =
        run(bare_train_command(name, options + (narrower.contains(name) ? narrower.at(name) : Words())));
    EXPECT_THAT(finished, EndedWith(0)) << name;
    EXPECT_THAT(finished.err, Not(HasSubstr("no effect")));
    ++recipes;
  }
  EXPECT_GE(recipes, 7);
}

TEST_F(Train, TheDefaultRateSuitsTheOptimiserAndTheSchedule) {
  const auto first_rate = [&](const std::string& folder, const Words& options) {
    const Words tiny = {"--arch", "hybrid",   "--elayers", "1",      "--eunits", "4",           "--eprojs",
                        "4",      "--dunits", "4",         "--adim", "4",        "--max-steps", "1"};
    EXPECT_THAT(run(bare_train_command(folder, tiny + options)), EndedWith(0));
    return metrics(folder).at(0)["lr"].get<double>();
  };
  EXPECT_EQ(first_rate("adadelta", {}), 1);
  EXPECT_EQ(first_rate("adam", {"--optimizer", "adam"}), 3e-4);
}

TEST_F(Train, ARecipeMaySpellNamesWithUnderscores) {
  const std::string recipe = dir.write("r.yaml", "max_steps: 2\nbatch_size: 3\n");
  ASSERT_THAT(train("run", {"--config", recipe}), EndedWith(0));
  ASSERT_EQ(metrics("run").size(), 2);
  EXPECT_EQ(metrics("run")[0]["utterances"], 3);
  EXPECT_THAT(train("twice", {"--config", dir.write("r.yaml", "max_steps: 2\nmax-steps: 3\n")}), EndedWith(2, "twice"));
}

TEST_F(Train, TheSizeOfEachTrainingManifestIsGiven) {
  EXPECT_THAT(train("run", {"--train-manifest", train_csv, val_csv, "--max-steps", "1"}),
              EndedWith(0, "training set: 60 utterances", "train.csv: 40 utterances", "val.csv: 20 utterances"));
}

}  // namespace
}  // namespace ds::test::train_test
