// --gpu-kernels and --rnn-method, through the programs.
#include "tests/support/scoped_variable.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::gpu_kernels_test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kLast = "checkpoint-00000002.safetensors";

class SimulatedKernels : public ProgramTest {
 protected:
  void SetUp() override {
    if (!fs::exists(built("tests/sim_train"))) GTEST_SKIP() << "this build has no simulator";
  }

  Finished train_hybrid(const std::string& folder, const Words& options) const {
    const Words two_steps = {
        "--train-manifest",       few_, "--epochs",           "2", "--batch-size", "2",
        "--checkpoint-per-batch", "1",  "--keep-checkpoints", "9", "--devices",    "cuda:0,cuda:1"};
    Words command = bare_train_command(folder, narrow_hybrid_options() + two_steps + options);
    command[0] = built("tests/sim_train");
    return run(command);
  }

  // As if the run had been killed after its first step.
  void copy_first_step(const std::string& from, const std::string& to) const {
    fs::create_directory(dir / to);
    for (const char* name : {"run.json", "metrics.jsonl", "checkpoint-00000001.safetensors"})
      fs::copy(dir / from / name, dir / to / name);
  }
  std::string last_checkpoint(const std::string& folder) const { return read_file(dir / folder / kLast); }

 private:
  const std::string few_ =
      manifest("few.csv", clip("a.wav", tones_for("ab"), "ab") + clip("b.wav", tones_for("c"), "c"));
};

TEST_F(SimulatedKernels, P5AWrongGpuGivesThePlainRunWhichResumesAsSuch) {
  const Words cudnn = {"--rnn-method", "cudnn"};
  ASSERT_THAT(train_hybrid("plain", cudnn + Words{"--gpu-kernels", "plain"}),
              EndedWith(0, "GPU kernels: plain, RNN method: cudnn"));
  EXPECT_THAT(last_checkpoint("plain"), Mentions(R"(gpu_kernels\":\"plain)", R"(rnn_method\":\"cudnn)"));
  {
    const ScopedVariable defect("DS_SIM_DEFECT", "drops-bias"), gpu("DS_SIM_DEFECTIVE_GPU", "1");
    ASSERT_THAT(train_hybrid("wrong", cudnn),
                EndedWith(0, "failed its check on cuda:1", "linear", "GPU kernels: plain"));
  }
  EXPECT_TRUE(last_checkpoint("wrong") == last_checkpoint("plain"));

  copy_first_step("wrong", "resumed");
  const Finished resumed = train_hybrid("resumed", {});
  ASSERT_THAT(resumed, EndedWith(0, "resuming after step 1", "GPU kernels: plain, RNN method: cudnn"));
  EXPECT_THAT(resumed.err, Not(HasSubstr("changes its kernels")));
  EXPECT_THAT(resumed.err, HasSubstr("--gpu-kernels auto tries the fast ones"));
  EXPECT_TRUE(last_checkpoint("resumed") == last_checkpoint("plain"));

  copy_first_step("wrong", "mended");
  EXPECT_THAT(train_hybrid("mended", {"--gpu-kernels", "auto", "--rnn-method", "auto"}),
              EndedWith(0, "GPU kernels: fast, RNN method: auto", "changes its kernels"));
}

TEST_F(SimulatedKernels, AResumedRunSaysWhenItCannotKeepItsKernels) {
  ASSERT_THAT(train_hybrid("fast", {}), EndedWith(0, "GPU kernels: fast, RNN method: auto"));
  copy_first_step("fast", "resumed");
  const ScopedVariable defect("DS_SIM_DEFECT", "refuses-bias");
  EXPECT_THAT(train_hybrid("resumed", {}),
              EndedWith(0, "cublasLtMatmul failed", "changes its kernels", "step 1 it had GPU kernels: fast"));
}

TEST_F(SimulatedKernels, StepsRefuseAHiddenSizeBeforeTheFirstBatch) {
  Words command = train_command("run", {"--hidden-size", "6", "--rnn-method", "steps", "--devices", "cuda:0,cuda:1"});
  command[0] = built("tests/sim_train");
  EXPECT_THAT(run(command), EndedWith(2, "multiple of 4", "has 6"));
}

using KernelOptions = ProgramTest;

TEST_F(KernelOptions, OnTheCpuEachProgramSaysThatTheyHaveNoEffect) {
  const Words options = {"--gpu-kernels", "plain", "--rnn-method", "cudnn"};
  const Words of_model = Words{"--model-path", trained_model, "--devices", "cpu"} + options;
  const std::string one_clip = dir.write("one.wav", wav_bytes(tones_for("ab"), {.sample_rate = kToneRate}));
  const auto says_so = EndedWith(0, "--gpu-kernels has no effect", "--rnn-method has no effect");
  EXPECT_THAT(train("run", options + Words{"--max-steps", "1"}), says_so);
  EXPECT_THAT(eval(of_model + Words{"--test-manifest", val_csv}), says_so);
  EXPECT_THAT(run(Words{built("bin/dsengine-transcribe"), one_clip} + of_model), says_so);
}

}  // namespace
}  // namespace ds::test::gpu_kernels_test
