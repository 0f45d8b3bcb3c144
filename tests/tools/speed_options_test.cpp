// --profile, --precision and --feature-cache, through the programs.
#include <fcntl.h>

#include <sys/stat.h>
#include <unistd.h>
#include "tests/support/scoped_variable.h"

#include "tests/tools/support/program_test.h"

namespace ds::test::speed_options_test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

class SpeedOptions : public ProgramTest {
 protected:
  std::string profile_option() const { return "--profile=" + (dir / "trace.json").string(); }

  // How often each name is in the trace, after its track's name if that is a GPU's.
  std::map<std::string, int> traced() const {
    std::map<int, std::string> tracks;
    std::map<std::string, int> counts;
    const Json trace = Json::parse(read_file(dir / "trace.json"));
    for (const Json& event : trace.at("traceEvents")) {
      if (event["name"] == "thread_name") tracks[event["tid"]] = event["args"]["name"];
      if (event["ph"] != "X") continue;
      EXPECT_GE(event["dur"].get<double>(), 0);
      const std::string& track = tracks.at(event["tid"]);
      ++counts[(track.starts_with("cuda") ? track + ' ' : "") + event["name"].get<std::string>()];
    }
    return counts;
  }

  Finished train_on_simulator(const std::string& folder, const Words& options) const {
    Words command = train_command(folder, options + Words{"--devices", "cuda:0,cuda:1"});
    command[0] = built("tests/sim_train");
    return run(command);
  }

  const std::string one_clip = dir.write("one.wav", wav_bytes(tones_for("abc de"), {.sample_rate = kToneRate}));
  const Words transcribe = {built("bin/dsengine-transcribe"), "--model-path", trained_model, "--devices", "cpu"};
};

TEST_F(SpeedOptions, AProfileCountsEachOpAndChangesNoResult) {
  ASSERT_THAT(train("plain", {"--max-steps", "3"}), EndedWith(0));
  EXPECT_THAT(train("timed", {"--max-steps", "3", profile_option()}), EndedWith(0, "profile of", "RnnBackward"));
  EXPECT_EQ(read_file(model("timed")), read_file(model("plain")));
  std::map<std::string, int> counts = traced();
  EXPECT_EQ(counts["AdamUpdate"] + counts["NesterovUpdate"], 3);
  EXPECT_EQ(counts["read manifests"], 1);
  EXPECT_GT(counts["compute features"], 0);
}

TEST_F(SpeedOptions, AProfileCoversTheLibraryAndProgramsWithNoModel) {
  const Finished finished = run(transcribe + Words{profile_option(), one_clip});
  EXPECT_THAT(finished, EndedWith(0, "RnnForward"));
  EXPECT_THAT(finished.out, HasSubstr("abc de"));
  EXPECT_EQ(traced()["load a model"], 1);
  EXPECT_THAT(run({built("bin/dsengine-data"), "check", val_csv, profile_option()}), EndedWith(0, "read manifests"));
}

TEST_F(SpeedOptions, ATraceThatCannotBeWrittenIsRefusedBeforeAnyWork) {
  EXPECT_THAT(train("run", {"--profile=" + one_clip + "/trace.json"}), EndedWith(1, "one.wav/trace.json"));
  const std::string audio = read_file(one_clip);
  EXPECT_THAT(train("run", {"--profile=" + one_clip}), EndedWith(2, "one.wav exists", "the trace"));
  EXPECT_EQ(read_file(one_clip), audio);
  EXPECT_THAT(train("run", {"--profile="}), EndedWith(2, "--profile was given an empty value"));
  EXPECT_FALSE(fs::exists(dir / "run"));
}

TEST_F(SpeedOptions, ATraceMayGoInANewRunsFolderAndReplaceAnEarlierTrace) {
  const std::string option = "--profile=" + (dir / "run/trace.json").string();
  EXPECT_THAT(train("run", {"--max-steps", "1", option}), EndedWith(0));
  EXPECT_THAT(run(transcribe + Words{option, one_clip}), EndedWith(0));
  EXPECT_THAT(read_file(dir / "run/trace.json"), HasSubstr("load a model"));
}

TEST_F(SpeedOptions, AnOutputThatIsAPipeIsWrittenToAndNotReplaced) {
  const fs::path pipe = dir / "trace.json";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  EXPECT_THAT(run({built("bin/dsengine-data"), "check", val_csv, profile_option()}), EndedWith(0));
  std::string opening(14, ' ');
  EXPECT_EQ(read(reader, opening.data(), opening.size()), 14);
  close(reader);
  EXPECT_EQ(opening, R"({"traceEvents")");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST_F(SpeedOptions, InferenceGivesTheSameWordsAtEveryPrecisionOfTheCpu) {
  const Json exact = scores(trained_model, val_csv);
  for (const std::string precision : {"bf16", "fp16", "int8"}) {
    const Json narrow = scores(trained_model, val_csv, {"--precision", precision});
    EXPECT_EQ(narrow["wer"], exact["wer"]);
    EXPECT_NE(narrow["utterances"][0]["loss"], exact["utterances"][0]["loss"]);
    const Finished finished = run(transcribe + Words{"--format", "json", "--precision", precision, one_clip});
    EXPECT_THAT(finished, EndedWith(0, "in " + precision));
    EXPECT_EQ(Json::parse(finished.out)["text"], "abc de");
  }
  EXPECT_THAT(run(transcribe + Words{"--precision", "tf32", one_clip}), EndedWith(2, "tf32 needs a GPU"));
}

TEST_F(SpeedOptions, ThePrecisionIsPartOfARun) {
  EXPECT_THAT(train("run", {"--max-steps", "2", "--precision", "int8"}), EndedWith(2, "int8 is for inference"));
  EXPECT_FALSE(fs::exists(dir / "run"));
  ASSERT_THAT(train("run", {"--max-steps", "2", "--precision", "bf16"}), EndedWith(0));
  EXPECT_THAT(train("run", {"--max-steps", "2"}), EndedWith(1, "precision was bf16 and is now fp32"));
}

TEST_F(SpeedOptions, AutoTakesTheFastestSafePrecisionSaysSoAndKeepsThatOfARun) {
  const ScopedVariable tiles("DSENGINE_AMX", "model");  // so that every host chooses alike
  EXPECT_THAT(run(transcribe + Words{"--precision", "auto", one_clip}), EndedWith(0, "precision on cpu:0: int8"));
  EXPECT_EQ(scores(trained_model, val_csv, {"--precision", "auto"})["utterances"][0]["loss"],
            scores(trained_model, val_csv, {"--precision", "int8"})["utterances"][0]["loss"]);
  ASSERT_THAT(train("new", {"--max-steps", "1", "--precision", "auto"}), EndedWith(0, "in bf16 by a model of AMX"));
  EXPECT_THAT(train("new", {"--max-steps", "2", "--precision", "bf16"}), EndedWith(0));
  ASSERT_THAT(train("old", {"--max-steps", "1"}), EndedWith(0));
  EXPECT_THAT(train("old", {"--max-steps", "2", "--precision", "auto"}), EndedWith(0, "in fp32"));
}

TEST_F(SpeedOptions, AMistypedChoiceOfAmxIsRefused) {
  const ScopedVariable tiles("DSENGINE_AMX", "no");
  EXPECT_THAT(run(transcribe + Words{"--precision", "int8", one_clip}),
              EndedWith(2, "DSENGINE_AMX must be off or model"));
}

TEST_F(SpeedOptions, P5Fp16ResumesWithItsLossScaleOnSimulatedGpus) {
  if (!fs::exists(built("tests/sim_train"))) GTEST_SKIP() << "this build has no simulator";
  const std::string few =
      manifest("few.csv", clip("a.wav", tones_for("ab"), "ab") + clip("b.wav", tones_for("c"), "c"));
  const Words options = {"--train-manifest",   few,    "--epochs",         "2",   "--batch-size",           "1",
                         "--precision",        "fp16", "--loss-reduction", "sum", "--checkpoint-per-batch", "1",
                         "--keep-checkpoints", "9"};
  ASSERT_THAT(train_on_simulator("whole", options + Words{profile_option()}), EndedWith(0, "in fp16"));
  EXPECT_EQ(traced()["cuda:1 SumOfSquares"], traced()["cuda:0 SumOfSquares"]);
  EXPECT_GT(traced()["cuda:1 RnnForward"], 0);
  EXPECT_EQ(metrics("whole").back()["loss_scale"], 65536);
  EXPECT_THAT(read_file(dir / "whole/checkpoint-00000004.safetensors"), HasSubstr(R"(steps_at_factor\":4)"));

  fs::create_directory(dir / "cut");
  for (const char* name : {"run.json", "metrics.jsonl", "checkpoint-00000003.safetensors"})
    fs::copy(dir / "whole" / name, dir / "cut" / name);
  ASSERT_THAT(train_on_simulator("cut", options), EndedWith(0, "resuming after step 3"));
  for (const char* name : {"checkpoint-00000004.safetensors", "metrics.jsonl"})
    EXPECT_TRUE(read_file(dir / "cut" / name) == read_file(dir / "whole" / name)) << name;
}

TEST_F(SpeedOptions, ARunOnGpusThatWeKnowLogsItsShareOfTheirPeak) {
  if (!fs::exists(built("tests/sim_train"))) GTEST_SKIP() << "this build has no simulator";
  const Words one_step = {"--max-steps", "1"};
  const auto last_times = [&](const std::string& folder) {
    const std::string lines = read_file(dir / folder / "progress.jsonl");
    const size_t begin = lines.rfind('{', lines.rfind("data_wait_s"));
    return Json::parse(lines.substr(begin, lines.find('\n', begin) - begin));
  };
  const Finished unknown = train_on_simulator("moved", one_step);
  EXPECT_THAT(unknown, EndedWith(0, "--precision bf16 uses them"));
  EXPECT_THAT(unknown.err + read_file(dir / "moved/report.html"), Not(HasSubstr("of peak")));
  EXPECT_FALSE(last_times("moved").contains("at_peak_s"));

  // Its log has lines without a share, as an old run's has, and its precision can no longer change.
  const ScopedVariable name("DS_SIM_NAME", "NVIDIA L4");
  const Finished resumed = train_on_simulator("moved", {"--max-steps", "2"});
  EXPECT_THAT(resumed, EndedWith(0, "resuming after step 1", "% of peak"));
  EXPECT_THAT(resumed.err, Not(HasSubstr("--precision")));
  EXPECT_THAT(read_file(dir / "moved/report.html"), HasSubstr("Share of peak"));

  const auto on = [&](const std::string& folder, const std::string& devices) {
    Words command = train_command(folder, one_step + Words{"--devices", devices});
    command[0] = built("tests/sim_train");
    EXPECT_THAT(run(command), EndedWith(0));
    return last_times(folder).value("at_peak_s", 0.0);
  };
  const double alone = on("one", "cuda:0");
  EXPECT_GT(alone, 0);
  EXPECT_DOUBLE_EQ(on("two", "cuda:0,cuda:1"), alone / 2);
  EXPECT_EQ(on("mixed", "cuda:0,cpu:0"), 0);
}

TEST_F(SpeedOptions, AFeatureCacheSparesTheAudioAndChangesNoResult) {
  int run_number = 0;
  for (const Words& augment : {Words{"--spec-augment"}, Words{"--augment"}}) {
    const auto reads_and_model = [&](const std::string& mib) {
      const std::string folder = fmt::format("run{}", ++run_number);
      EXPECT_THAT(train(folder, augment + Words{"--epochs", "3", "--feature-cache", mib, profile_option()}),
                  EndedWith(0));
      return std::pair(traced()["read audio"], read_file(model(folder)));
    };
    const auto [plain_reads, plain_model] = reads_and_model("0");
    const auto [cached_reads, cached_model] = reads_and_model("64");
    EXPECT_EQ(plain_reads - cached_reads, 2 * 40 + 4 * 4) << "two epochs, and the batches of the memory check";
    EXPECT_TRUE(cached_model == plain_model);
  }
}

}  // namespace
}  // namespace ds::test::speed_options_test
