// --shard-optimizer, through dsengine-train.
#include <csignal>
#include <thread>

#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::shard_optimizer_test {
namespace {

namespace fs = std::filesystem;

const Words kSharded = {"--shard-optimizer"};
const Words kFourRanks = {"--devices", "cpu:0,cpu:1,cpu:2,cpu:3"};

std::string checkpoint_name(int step) { return fmt::format("checkpoint-{:08}.safetensors", step); }

class ShardOptimizer : public ProgramTest {
 protected:
  // As if the run had been killed after that step.
  void rewind(const std::string& from, const std::string& to, int step) const {
    fs::create_directory(dir / to);
    for (const char* name : {"run.json", "metrics.jsonl"}) fs::copy(dir / from / name, dir / to / name);
    for (int kept = 1; kept <= step; ++kept) {
      if (fs::exists(dir / from / checkpoint_name(kept))) fs::copy(dir / from / checkpoint_name(kept), dir / to);
    }
  }

  void expect_same_bytes(const std::string& folder, const std::string& other, const Words& files) const {
    for (const std::string& file : files)
      EXPECT_TRUE(read_file(dir / folder / file) == read_file(dir / other / file)) << folder << "/" << file;
  }

  void expect_close(const std::string& folder, const std::string& other, const std::string& file) const {
    const SafetensorsFile found(dir / folder / file), expected(dir / other / file);
    ASSERT_EQ(found.entries().size(), expected.entries().size());
    for (const auto& [name, entry] : expected.entries())
      EXPECT_THAT(found.read(name), ::testing::Pointwise(::testing::FloatNear(1e-3F), expected.read(name))) << name;
  }

  // Some of its validations are worse than the best, and send it back there.
  Words with_setbacks(int steps) const {
    return {"--optimizer",
            "adadelta",
            "--lr",
            "1",
            "--eps",
            "0.1",
            "--max-norm",
            "0",
            "--eps-decay",
            "0.5",
            "--criterion",
            "loss",
            "--val-manifest",
            few,
            "--val-every-steps",
            "1",
            "--train-manifest",
            few,
            "--batch-size",
            "2",
            "--keep-checkpoints",
            "9",
            "--average-last",
            "2",
            "--max-steps",
            std::to_string(steps)};
  }

  const std::string few =
      manifest("few.csv", clip("a.wav", tones_for("ab"), "ab") + clip("b.wav", tones_for("c"), "c"));
};

TEST_F(ShardOptimizer, P1P5ItsCheckpointsResumeOnAnyRanksWithOrWithoutIt) {
  const Words options = {"--max-steps",
                         "6",
                         "--batch-size",
                         "13",
                         "--micro-batches",
                         "2",
                         "--eps",
                         "1e-3",
                         "--lr",
                         "0.003",
                         "--average-last",
                         "2",
                         "--checkpoint-per-batch",
                         "1",
                         "--keep-checkpoints",
                         "9"};
  ASSERT_THAT(train("one", options + kSharded), EndedWith(0, "--shard-optimizer has no effect"));
  ASSERT_THAT(train("four", options + kFourRanks + kSharded), EndedWith(0, "optimiser: each of 4 ranks holds"));
  expect_same_steps("four", "one", {13, 13, 13, 1, 1, 13});
  rewind("four", "whole", 3);
  ASSERT_THAT(train("whole", options + Words{"--devices", "cpu:0,cpu:1"}), EndedWith(0, "resuming after step 3"));
  rewind("one", "three", 2);
  ASSERT_THAT(train("three", options + kSharded + Words{"--devices", "cpu:0,cpu:1,cpu:2"}),
              EndedWith(0, "resuming after step 2"));
  for (const char* folder : {"four", "whole", "three"}) {
    SCOPED_TRACE(folder);
    expect_close(folder, "one", checkpoint_name(6));
    expect_close(folder, "one", "averaged.safetensors");
  }
}

TEST_F(ShardOptimizer, P5AKilledRunResumesToTheSameBits) {
  const Words options =
      Words{"--max-steps", "40", "--dropout", "0.1", "--checkpoint-per-batch", "4"} + kFourRanks + kSharded;
  ASSERT_THAT(train("unbroken", options), EndedWith(0));
  Process process(train_command("run", options));
  while (process.running() && !fs::exists(dir / "run/model.safetensors"))
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  kill(process.pid(), SIGKILL);
  ASSERT_EQ(process.wait().status, 128 + SIGKILL);
  ASSERT_THAT(train("run", options), EndedWith(0, "resuming after step"));
  expect_same_bytes("run", "unbroken", {checkpoint_name(40), "model.safetensors", "metrics.jsonl"});
}

// Two ranks with no clipping sum alike either way.
TEST_F(ShardOptimizer, GoingBackToTheBestWeightsGivesTheBitsOfAnUnshardedRun) {
  const Words options = with_setbacks(8) + Words{"--devices", "cpu:0,cpu:1"};
  ASSERT_THAT(train("whole", options), EndedWith(0));
  ASSERT_THAT(train("sharded", options + kSharded), EndedWith(0, "with the weights of step"));
  expect_same_bytes("sharded", "whole", {checkpoint_name(8), "model.safetensors", "averaged.safetensors"});
}

// There the masters are divided too.
TEST_F(ShardOptimizer, OnSimulatedGpusInBf16ItSavesReloadsAveragesAndResumesAsAnUnshardedRun) {
  if (!fs::exists(built("tests/sim_train"))) GTEST_SKIP() << "this build has no simulator";
  const auto train_on_gpus = [&](const std::string& folder, const Words& options) {
    Words command = bare_train_command(folder, narrow_hybrid_options() + with_setbacks(3) +
                                                   Words{"--lr", "3", "--devices", "cuda:2,cuda:0"} + options);
    command[0] = built("tests/sim_train");
    return run(command);
  };
  const Finished whole = train_on_gpus("whole", {}), sharded = train_on_gpus("sharded", kSharded);
  ASSERT_THAT(sharded, EndedWith(0, "with the weights of step"));
  rewind("whole", "resumed", 2);
  ASSERT_THAT(train_on_gpus("resumed", kSharded), EndedWith(0, "resuming after step 2"));
  for (const char* folder : {"sharded", "resumed"})
    expect_same_bytes(folder, "whole", {checkpoint_name(3), "model.safetensors", "averaged.safetensors"});
  const auto last_score = [](const Finished& finished) {
    return finished.out.substr(finished.out.rfind("validation"));
  };
  EXPECT_EQ(last_score(sharded), last_score(whole));
}

}  // namespace
}  // namespace ds::test::shard_optimizer_test
