// Checkpoints, signals and several ranks, through dsengine-train. F-numbers are the failures of docs/contributing.md.
#include <unistd.h>

#include <csignal>

#include "common/random.h"
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::resume_test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const Words kTwoRanks = {"--devices", "cpu:0,cpu:1"};

class Resume : public ProgramTest {
 protected:
  // Everything that has state or draws random numbers is on.
  Words eventful(int epochs) const {
    return {"--epochs",       std::to_string(epochs),
            "--dropout",      "0.2",
            "--augment",      "--spec-augment",
            "--val-manifest", val_csv,
            "--lr-schedule",  "cosine",
            "--warmup-steps", "5",
            "--average-last", "3"};
  }

  std::vector<std::string> files(const std::string& folder, const std::string& part) const {
    std::vector<std::string> names;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(dir / folder, absent)) {
      if (entry.path().filename().string().find(part) != std::string::npos) names.push_back(entry.path().filename());
    }
    std::sort(names.begin(), names.end());
    return names;
  }

  void await_lines(const Process& process, const std::string& folder, int64_t lines) const {
    const fs::path log = dir / folder / "metrics.jsonl";
    while (process.running()) {
      const std::string text = fs::exists(log) ? read_file(log) : "";
      if (std::count(text.begin(), text.end(), '\n') >= lines) return;
      usleep(200);
    }
  }

  Finished interrupt(const std::string& folder, const Words& options, int64_t lines, int signal) const {
    Process process(train_command(folder, options));
    await_lines(process, folder, lines);
    kill(process.pid(), signal);
    return process.wait();
  }

  void expect_same_files(const std::string& folder, const std::string& unbroken) const {
    for (const std::string name : {"model.safetensors", "averaged.safetensors", "metrics.jsonl"}) {
      EXPECT_TRUE(read_file(dir / folder / name) == read_file(dir / unbroken / name)) << name;
    }
    const std::string last = files(unbroken, "checkpoint").back();
    EXPECT_TRUE(read_file(dir / folder / last) == read_file(dir / unbroken / last)) << last;
  }

  void expect_same_curve(const std::string& folder, const std::string& other, double tolerance) const {
    const std::vector<Json> found = metrics(folder), expected = metrics(other);
    ASSERT_EQ(found.size(), expected.size());
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_NEAR(found[i]["loss"], expected[i]["loss"], tolerance * expected[i]["loss"].get<double>()) << found[i];
      EXPECT_EQ(found[i]["utterances"], expected[i]["utterances"]);
    }
  }
};

TEST_F(Resume, P5TwentyKillsAndOtherThreadCountsChangeNoBit) {
  const Words options = eventful(30) + kTwoRanks + Words{"--checkpoint-per-batch", "3"};
  ASSERT_THAT(train("unbroken", options), EndedWith(0));
  Random random(RandomKey(3));
  int torn_saves = 0;
  for (int kills = 0; kills < 20; ++kills) {
    Process process(train_command("run", options + Words{"--threads", std::to_string(1 + random.below(5))}));
    await_lines(process, "run", 12 * kills + random.below(12));
    if (kills % 2 == 0) {
      usleep(random.below(3000));
    } else {
      while (process.running() && files("run", ".safetensors.partial").empty()) continue;
    }
    kill(process.pid(), SIGKILL);
    ASSERT_EQ(process.wait().status, 128 + SIGKILL);
    torn_saves += files("run", ".safetensors.partial").empty() ? 0 : 1;
  }
  EXPECT_GT(torn_saves, 0);
  const Finished last = train("run", options);
  EXPECT_THAT(last, EndedWith(0, "resuming after step"));
  EXPECT_THAT(last.err, Not(HasSubstr("damaged")));
  expect_same_files("run", "unbroken");
  EXPECT_THAT(files("run", "partial"), ElementsAre());
}

TEST_F(Resume, F16EachSignalSavesAndStopsAndTheSameCommandGoesOn) {
  const Words options = eventful(30) + kTwoRanks;
  const Words deployed = {"--model-path", dir / "deployed.safetensors"};
  ASSERT_THAT(train("unbroken", options), EndedWith(0));
  size_t lines = 13;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    const Finished stopped = interrupt("run", options + deployed, static_cast<int64_t>(lines), signal);
    const size_t step = metrics("run").size();
    EXPECT_THAT(stopped, EndedWith(128 + signal, fmt::format("stopped after step {}", step)));
    EXPECT_EQ(files("run", "checkpoint").back(), fmt::format("checkpoint-{:08}.safetensors", step));
    EXPECT_FALSE(fs::exists(deployed.back()));
    lines = metrics("run", "step").size() + 14;
  }
  ASSERT_THAT(train("run", options), EndedWith(0));
  expect_same_files("run", "unbroken");
  EXPECT_THAT(read_file(dir / "run/report.html"), HasSubstr("finished"));
}

TEST_F(Resume, P1P5ARunGoesOnOnAnotherNumberOfRanks) {
  // Plain descent with a small rate, so that rounding differences stay small over many steps.
  const Words options = eventful(20) + Words{"--optimizer", "sgd", "--lr", "3e-4", "--micro-batches", "2"};
  ASSERT_THAT(train("one", options), EndedWith(0));
  ASSERT_THAT(interrupt("run", options + Words{"--devices", "cpu:2,cpu:0,cpu:1"}, 5, SIGTERM),
              EndedWith(128 + SIGTERM, "stopped"));
  ASSERT_THAT(train("run", options + kTwoRanks), EndedWith(0, "resuming"));
  expect_same_curve("run", "one", 1e-3);
}

TEST_F(Resume, TheAudioBeforeTheResumePointIsNotReadAgain) {
  // One long epoch, shortest first. Its first clip is spoilt in a way that only decoding shows.
  std::vector<float> samples = tones_for("a");
  samples.resize(400);
  samples[100] = NAN;
  dir.write("first.wav", wav_bytes(samples, {.sample_rate = kToneRate, .bits = 32, .tag = 3}));
  const Words options = {"--train-manifest", manifest("long.csv", "first.wav,a\n" + write_tone_clips(dir, "more", 400)),
                         "--epochs",         "1",
                         "--batch-size",     "1"};
  ASSERT_THAT(interrupt("run", options, 3, SIGTERM), EndedWith(128 + SIGTERM, "first.wav", "stopped"));
  EXPECT_THAT(train("run", options + Words{"--strict"}), EndedWith(0, "resuming"));
  EXPECT_THAT(train("fresh", options + Words{"--strict"}), EndedWith(1, "first.wav"));
}

TEST_F(Resume, F17ADamagedCheckpointIsReportedAndPassedOver) {
  const Words options = eventful(30) + Words{"--checkpoint-per-batch", "2", "--keep-checkpoints", "3"};
  ASSERT_THAT(train("unbroken", options), EndedWith(0));
  ASSERT_THAT(interrupt("run", options, 25, SIGTERM), EndedWith(128 + SIGTERM, "stopped"));
  const std::vector<std::string> names = files("run", "checkpoint");
  const std::string &newest = names.back(), &next = names[names.size() - 2];
  fs::resize_file(dir / "run" / newest, fs::file_size(dir / "run" / newest) / 2);
  std::string bytes = read_file(dir / "run" / next);
  bytes[bytes.size() - 9] ^= 1;
  dir.write("run/" + next, bytes);
  EXPECT_THAT(train("run", options), EndedWith(0, newest, "cut short", next, "checksum", "resuming"));
  expect_same_files("run", "unbroken");
}

TEST_F(Resume, F17WithNoSoundCheckpointTheRunStartsOverAndEndsTheSame) {
  ASSERT_THAT(train("unbroken", eventful(30)), EndedWith(0));
  ASSERT_THAT(interrupt("run", eventful(30), 25, SIGTERM), EndedWith(128 + SIGTERM, "stopped"));
  for (const std::string& name : files("run", "checkpoint")) {
    std::string bytes = read_file(dir / "run" / name);
    bytes.back() ^= 1;
    dir.write("run/" + name, bytes);
  }
  EXPECT_THAT(train("run", eventful(30)), EndedWith(0, "damaged"));
  expect_same_files("run", "unbroken");
}

TEST_F(Resume, F17AFullDiskFailsLoudlyAndTheEarlierCheckpointSurvives) {
  if (run({"unshare", "--mount", "mount", "-t", "tmpfs", "none", dir.path()}).status != 0) {
    GTEST_SKIP() << "making a small file system needs the right to mount";
  }
  // The file system has room for one checkpoint and a half. It vanishes with its namespace, so its files are copied
  // out.
  ASSERT_THAT(train("unbroken", eventful(4)), EndedWith(0));
  const uintmax_t room = fs::file_size(model("unbroken")) +
                         fs::file_size(dir / "unbroken" / files("unbroken", "checkpoint")[0]) * 3 / 2 + 40'000;
  fs::create_directory(dir / "small");
  const std::string script =
      R"(mount -t tmpfs -o size="$1" none "$2/small" && "${@:3}"; status=$?; cp -r "$2/small" "$2/run"; exit $status)";
  EXPECT_THAT(run(Words{"unshare", "--mount", "bash", "-c", script, "bash", std::to_string(room), dir.path()} +
                  train_command("small", eventful(4))),
              EndedWith(1, "checkpoint-00000020", "No space left"));
  EXPECT_THAT(files("run", "checkpoint"), ElementsAre("checkpoint-00000010.safetensors"));
  EXPECT_THAT(train("run", eventful(4)), EndedWith(0, "resuming after step 10"));
  expect_same_files("run", "unbroken");
}

TEST_F(Resume, TheLatestCheckpointsAndTheBestAreKeptAndEachIsAModel) {
  // The references are wrong, so validation gets worse as the model learns to read.
  const std::string misleading = manifest("misleading.csv", clip("x.wav", tones_for("abc de"), ""));
  const Finished finished = train(
      "run", {"--val-manifest", misleading, "--val-every-steps", "2", "--patience", "30", "--keep-checkpoints", "2"});
  EXPECT_THAT(finished, EndedWith(0, "stopped early: no new best in 30 validations"));
  const size_t last = metrics("run").size(), best = last - 60;
  const auto name = [](size_t step) { return fmt::format("checkpoint-{:08}.safetensors", step); };
  EXPECT_THAT(files("run", "checkpoint"), ElementsAre(name(best), name(last - 2), name(last)));
  EXPECT_EQ(scores(dir / "run" / name(best), val_csv), scores(model("run"), val_csv));
}

TEST_F(Resume, CheckpointsFollowEpochsAndMinutes) {
  ASSERT_THAT(train("epochs", {"--epochs", "5", "--checkpoint-every-epochs", "2", "--keep-checkpoints", "9"}),
              EndedWith(0));
  EXPECT_THAT(files("epochs", "checkpoint"), ElementsAre(HasSubstr("20."), HasSubstr("40."), HasSubstr("50.")));
  ASSERT_THAT(train("minutes", {"--max-steps", "4", "--checkpoint-minutes", "1e-9", "--keep-checkpoints", "9"}),
              EndedWith(0));
  EXPECT_EQ(files("minutes", "checkpoint").size(), 4);
}

TEST_F(Resume, TheAverageIsTheMeanOfTheLastEpochs) {
  const Finished finished = train("run", eventful(5) + Words{"--checkpoint-per-batch", "7", "--keep-checkpoints", "1"});
  EXPECT_THAT(finished.out, HasSubstr("averaged.safetensors (mean of 3 epochs)"));
  const SafetensorsFile averaged(dir / "run/averaged.safetensors");
  for (const auto& [name, entry] : averaged.entries()) {
    std::vector<double> sum(element_count(entry.shape));
    for (const int step : {30, 40, 50}) {
      const std::vector<float> values =
          SafetensorsFile(dir / fmt::format("run/checkpoint-{:08}.safetensors", step)).read(name);
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += values[i] / 3.0;
    }
    EXPECT_THAT(averaged.read(name), ::testing::Pointwise(::testing::FloatNear(1e-5F), sum)) << name;
  }
}

TEST_F(Resume, AStoredRunOfFormat1GoesOnAsItWouldHave) {
  const Words options = {"--epochs", "3", "--hidden-size", "4", "--val-manifest", val_csv};
  ASSERT_THAT(train("unbroken", options), EndedWith(0));
  fs::copy(fixture("models/format1-run"), dir / "run");
  ASSERT_THAT(train("run", options), EndedWith(0, "resuming after step 10"));
  expect_same_curve("run", "unbroken", 1e-2);
}

TEST_F(Resume, F10AClipThatCannotFitIsNamedBeforeTheFirstStep) {
  std::vector<float> samples = tones_for("abc");
  samples.resize(size_t{300} * kToneRate, 0.01F);
  const std::string csv =
      manifest("f10.csv", write_tone_clips(dir, "short", 200) + clip("lecture.wav", samples, "abc"));
  for (const Words& ranks : {Words{}, kTwoRanks}) {
    EXPECT_THAT(train("run", Words{"--train-manifest", csv, "--memory-limit", "16"} + ranks),
                EndedWith(1, "\"lecture\"", "line 202", "5 min 00 s", "limit of 16 MiB"));
    EXPECT_FALSE(fs::exists(dir / "run/metrics.jsonl"));
  }
  EXPECT_THAT(train("run", {"--max-steps", "3", "--memory-limit", "48"}), EndedWith(0));
}

}  // namespace
}  // namespace ds::test::resume_test
