// Runs of several processes, started by mpirun as a user would start them.
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/support/scoped_variable.h"
#include "tests/tools/mpi/mpirun.h"
#include "tests/tools/mpi/namespaces.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::mpi_test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// The last batch of an epoch has one clip, which leaves ranks empty.
const Words kShortRun = {"--max-steps", "8",           "--batch-size", "13",   "--dropout",
                         "0.1",         "--optimizer", "sgd",          "--lr", "0.003"};
const Words kEndless = {"--max-steps", "1000000"};

int count_of(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

bool is_alive(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  return !line.empty() && line.find(") Z ") == std::string::npos;
}

class Mpi : public ProgramTest {
 protected:
  void SetUp() override {
    if (run({"sh", "-c", "command -v mpirun"}).status != 0) GTEST_SKIP() << "mpirun is not installed";
  }

  // mpirun's words for a process of each command, which leaves its process id behind.
  Words processes(std::vector<Words> commands) const {
    const std::string script = R"(echo $$ > "$0/pid$OMPI_COMM_WORLD_RANK"; TMPDIR=$0 exec "$@")";
    for (Words& command : commands) command = Words{"sh", "-c", script, dir.path()} + command;
    return one_process_each(commands);
  }
  Words processes(int count, const Words& command) const { return processes(std::vector<Words>(count, command)); }
  pid_t pid_of(int process) const { return std::stoi(read_file(dir / fmt::format("pid{}", process))); }

  // Two processes with two simulated GPUs each.
  Words on_simulated_gpus(const Words& training) const {
    const auto with = [&](const char* devices) {
      Words command = training + Words{"--devices", devices};
      command[0] = built("tests/sim_train");
      return command;
    };
    return kOnLoopback + processes({with("cuda:3,cuda:1"), with("cuda:0,cuda:2")});
  }

  // Sends the signal to one process once step 5 is logged, and checks that the run then leaves no process behind.
  Finished interrupt(const Words& command, int count, int victim, int signal) const {
    Process job(command);
    const auto log = dir / "many" / "metrics.jsonl";
    while (job.running() && !(std::filesystem::exists(log) && count_of(read_file(log), "grad_norm") >= 5)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if (job.running()) kill(pid_of(victim), signal);
    Finished finished = job.wait();
    for (int process = 0; process < count; ++process) {
      // One that mpirun has just killed may take a moment to go.
      for (int look = 0; look < 1000 && is_alive(pid_of(process)); ++look) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
      if (!is_alive(pid_of(process))) continue;
      ADD_FAILURE() << "process " << process << " was left behind";
      kill(pid_of(process), SIGKILL);
    }
    return finished;
  }

  void expect_the_one_rank_result(const Words& command) const {
    const Finished many = run(command);
    ASSERT_THAT(many, EndedWith(0));
    EXPECT_EQ(count_of(many.out, "model: "), 1);
    ASSERT_THAT(train("one", kShortRun), EndedWith(0));
    expect_same_steps("many", "one", {13, 13, 13, 1, 13, 13, 13, 1});
    const double loss = scores(model("one"), val_csv)["utterances"][0]["loss"];
    EXPECT_NEAR(scores(model("many"), val_csv)["utterances"][0]["loss"], loss, 1e-4 * loss);
  }

  void expect_passes(const Words& launch, int count, const std::string& program, const std::string& filter) const {
    const Finished tests =
        run(launch + processes(count, {built(program), "--gtest_brief=1", "--gtest_filter=" + filter}));
    EXPECT_THAT(tests, EndedWith(0));
    EXPECT_EQ(count_of(tests.out, "PASSED"), count);
    EXPECT_THAT(tests.out, ::testing::AllOf(Not(HasSubstr(" 0 tests")), Not(HasSubstr("SKIPPED"))));
  }
};

auto FailedSaying(const char* rank, const char* what) {
  return ::testing::AllOf(::testing::Field("status", &Finished::status, ::testing::Ne(0)),
                          ::testing::Field("err", &Finished::err, Mentions(rank, what)));
}

TEST_F(Mpi, ThreeProcessesPassTheConformanceSuite) {
  expect_passes(kOnLoopback, 3, "tests/device_tests",
                "Cpus/Conformance.*/1:Cpus/Conformance.*/unequal:Cpus/Parts.*/unequal:Cpus/Faults.*/2");
}

TEST_F(Mpi, P1ThreeProcessesTrainToTheOneRankResult) {
  expect_the_one_rank_result(kOnLoopback + processes(3, train_command("many", kShortRun)));
}

TEST_F(Mpi, P1FourProcessesThatShardTheOptimizerTrainToTheOneRankResultAndResume) {
  const Words sharded = kShortRun + Words{"--shard-optimizer"};
  expect_the_one_rank_result(kOnLoopback + processes(4, train_command("many", sharded)));

  const std::string last = "checkpoint-00000008.safetensors";
  std::filesystem::create_directory(dir / "again");
  for (const char* name : {"run.json", "metrics.jsonl", "checkpoint-00000004.safetensors"})
    std::filesystem::copy(dir / "many" / name, dir / "again");
  ASSERT_THAT(run(kOnLoopback + processes(4, train_command("again", sharded))), EndedWith(0, "resuming after step 4"));
  EXPECT_TRUE(read_file(dir / "again" / last) == read_file(dir / "many" / last));
}

TEST_F(Mpi, M2TheReportedHybridTrainsAsFourProcessesAsOnOneRank) {
  const Words options = reported_hybrid_options();
  ASSERT_THAT(run(kOnLoopback + processes(4, bare_train_command("many", options))), EndedWith(0));
  ASSERT_THAT(run(bare_train_command("one", options)), EndedWith(0));
  expect_same_steps("many", "one", {5, 1});
}

TEST_F(Mpi, P1ThreeMachinesTrainToTheOneRankResult) {
  const NamespaceCluster machines(3);
  if (!machines.problem().empty()) GTEST_SKIP() << machines.problem();
  expect_the_one_rank_result(machines.mpirun() + kEverywhere + processes(3, train_command("many", kShortRun)));
}

// With the default timeout of ten minutes.
TEST_F(Mpi, F15AKilledProcessIsNamedAtOnce) {
  EXPECT_THAT(interrupt(kOnLoopback + processes(3, train_command("many", kEndless)), 3, /*victim=*/1, SIGKILL),
              FailedSaying("the process of rank 1 (cpu:0 on ", "has died"));
}

TEST_F(Mpi, F15ASuspendedProcessIsNamedAfterTheTimeout) {
  const Words command = train_command("many", kEndless + Words{"--rank-timeout", "2"});
  EXPECT_THAT(interrupt(kOnLoopback + processes(3, command), 3, /*victim=*/0, SIGSTOP),
              FailedSaying("the process of rank 0 (cpu:0 on ", "has not been heard from for 2 s"));
}

TEST_F(Mpi, F15AProcessKilledOnAnotherMachineIsNamedWithItsHost) {
  const NamespaceCluster machines(3);
  if (!machines.problem().empty()) GTEST_SKIP() << machines.problem();
  const Words command = machines.mpirun() + kEverywhere + processes(3, train_command("many", kEndless));
  EXPECT_THAT(interrupt(command, 3, /*victim=*/2, SIGKILL), FailedSaying("rank 2 (cpu:0 on node3)", "has died"));
}

TEST_F(Mpi, F16ASignalToOneProcessStopsAllAndTheSameCommandResumes) {
  const Words options = {"--max-steps", "150", "--dropout", "0.1"};
  const Words command = kOnLoopback + processes(3, train_command("many", options));
  ASSERT_THAT(interrupt(command, 3, /*victim=*/2, SIGUSR1), EndedWith(128 + SIGUSR1, "stopped after step"));
  EXPECT_LT(metrics("many", "grad_norm").size(), 150);
  ASSERT_THAT(run(command), EndedWith(0, "resum"));
  ASSERT_THAT(run(kOnLoopback + processes(3, train_command("unbroken", options))), EndedWith(0));
  EXPECT_TRUE(read_file(model("many")) == read_file(model("unbroken")));
}

TEST_F(Mpi, ProcessesWithDifferentOptionsOrDataRefuseOnce) {
  const auto pair = [&](const Words& second) {
    return run(kOnLoopback + processes({train_command("many", kShortRun), train_command("many", kShortRun + second)}));
  };
  const Finished options = pair({"--seed", "12345"});
  EXPECT_THAT(options, EndedWith(1, "the ranks differ", "rank 1", "12345"));
  EXPECT_EQ(count_of(options.err, "the ranks differ"), 1);
  EXPECT_THAT(pair({"--train-manifest", val_csv}), EndedWith(1, "the ranks differ", "rank 1"));
  EXPECT_THAT(pair({"--shard-optimizer"}), EndedWith(1, "the ranks differ", "shard-optimizer"));
  EXPECT_FALSE(std::filesystem::exists(model("many")));
}

TEST_F(Mpi, ProcessesWithDifferentWorkAreRefusedInEveryProgram) {
  const auto expect_refusal = [&](const Words& command, const Words& first, const Words& second, const char* what) {
    EXPECT_THAT(run(kOnLoopback + processes({command + first, command + second})),
                EndedWith(1, "the ranks differ", what));
  };
  // Two machines, on which the same paths hold other things.
  for (const std::string machine : {"a", "b"}) {
    dir.write(machine + "/noise/n.wav", wav_bytes(hiss(kToneRate, machine[0]), {.sample_rate = kToneRate}));
    dir.write(machine + "/n.csv", "audio,text\nnoise/n.wav,a\n");
    ASSERT_THAT(run({built("bin/dsengine-data"), "lm", "--text", dir.write("t.txt", machine + " cd\n"), "--out",
                     dir / machine / "lm.arpa"}),
                EndedWith(0));
  }
  const auto expect_other_files = [&](const Words& command, const char* what) {
    expect_refusal({"env", "-C"}, Words{dir / "a"} + command, Words{dir / "b"} + command, what);
  };
  const Words scoring = {built("bin/dsengine-eval"), "--model-path", trained_model, "--devices", "cpu",
                         "--test-manifest"};
  const Words with_lm = scoring + Words{val_csv, "--lm-path", dir / "a/lm.arpa"};
  expect_refusal(with_lm, {}, {"--beam-width", "3"}, "beam-width");
  expect_refusal(with_lm + Words{"--tune-lm", "--alpha-grid"}, {"0:1:1"}, {"0:2:1"}, "alpha-grid");
  expect_other_files(scoring + Words{val_csv, "--lm-path", "lm.arpa"}, "language model");
  expect_other_files(scoring + Words{"n.csv"}, "test audio");
  expect_other_files(train_command("many", kShortRun + Words{"--noise-dir", "noise"}), "noise audio");
  expect_refusal({built("bin/dsengine-bench"), "--devices", "cpu", "--steps"}, {"1"}, {"2"}, "steps");

  dir.write("talk/wav.scp", "r " + (dir / "a/noise/n.wav").string() + "\n");
  dir.write("talk/rttm", "SPEAKER r 1 0 1 <NA> <NA> a <NA> <NA>\n");
  ASSERT_THAT(run(bare_train_command("eend", {"--arch=eend", "--hidden-size=8", "--dim-feedforward=8", "--max-steps=1",
                                              "--train-manifest", dir / "talk"})),
              EndedWith(0));
  const Words diarizing = {built("bin/dsengine-diarize"), "--model-path", model("eend"), "--devices", "cpu"};
  expect_refusal(diarizing, {dir / "val0.wav"}, {dir / "val1.wav"}, "recordings");
  expect_refusal(diarizing + Words{dir / "val0.wav"}, {}, {"--threshold", "0.9"}, "threshold");
}

TEST_F(Mpi, OnlyTheFirstProcessNeedsTheFolderOfAStoredRun) {
  std::filesystem::copy(fixture("models/format1-fine-tuning"), dir / "many");
  const Words options = {"--finetune-from", trained_model, "--val-fraction", "0.2", "--threads", "1"};
  EXPECT_THAT(
      run(kOnLoopback + processes({bare_train_command("many", options), bare_train_command("elsewhere", options)})),
      EndedWith(0, "keeps its own", "resuming after step"));
}

TEST_F(Mpi, AnOutputThatIsRefusedEndsEveryProcess) {
  const std::string mine = dir.write("mine.txt", "my notes");
  EXPECT_THAT(run(kOnLoopback + processes(2, train_command("many", kShortRun + Words{"--model-path", mine}))),
              EndedWith(2, "mine.txt exists"));
  const Words scoring = {built("bin/dsengine-eval"),
                         "--model-path",
                         trained_model,
                         "--test-manifest",
                         val_csv,
                         "--devices",
                         "cpu",
                         "--report",
                         mine};
  EXPECT_THAT(run(kOnLoopback + processes(2, scoring)), EndedWith(2, "mine.txt exists"));
  EXPECT_EQ(read_file(mine), "my notes");
  // Only the first process writes, so the leave need not be given to all.
  EXPECT_THAT(run(kOnLoopback + processes({scoring + Words{"--overwrite"}, scoring})), EndedWith(0));
}

TEST_F(Mpi, EvaluationPrintsOneResult) {
  const Finished many = run(kOnLoopback + processes(3, {built("bin/dsengine-eval"), "--model-path", trained_model,
                                                        "--test-manifest", val_csv, "--devices", "cpu", "--json"}));
  ASSERT_THAT(many, EndedWith(0));
  EXPECT_EQ(Json::parse(many.out), scores(trained_model, val_csv));
}

TEST_F(Mpi, TasksThatCannotFindEachOtherRefuseToTrainSeparately) {
  const Words command = train_command("many", kShortRun);
  EXPECT_THAT(run(Words{"env", "SLURM_STEP_NUM_TASKS=4"} + command), EndedWith(1, "srun started 4", "--mpi=pmix"));
  // MPI starts, but finds fewer processes than the launcher spoke of.
  EXPECT_THAT(run(kOnLoopback + processes(1, Words{"env", "OMPI_COMM_WORLD_SIZE=4"} + command)),
              EndedWith(1, "mpirun started 4", "alone"));
  EXPECT_FALSE(std::filesystem::exists(model("many")));
  EXPECT_THAT(run(Words{"env", "SLURM_NTASKS=4", "SLURM_PROCID=0"} + command), EndedWith(0));
}

TEST_F(Mpi, SimulatedGpusPassTheConformanceSuite) {
  const auto under = [](const char* policy) {
    return kOnLoopback + Words{"-x", std::string("DS_SIM_STREAMS=") + policy};
  };
  expect_passes(under("awaited-only"), 2, "tests/sim_tests", "FourGpus/*:SharedGpu/Conformance.*");
  expect_passes(under("others-first"), 2, "tests/sim_tests", "FourGpus/Conformance.*");
}

TEST_F(Mpi, P1SimulatedGpusInTwoProcessesTrainToTheOneRankResult) {
  expect_the_one_rank_result(on_simulated_gpus(train_command("many", kShortRun)));
}

TEST_F(Mpi, P1SimulatedGpusThatShardTheOptimizerTrainToTheOneRankResult) {
  expect_the_one_rank_result(on_simulated_gpus(train_command("many", kShortRun + Words{"--shard-optimizer"})));
}

TEST_F(Mpi, AWrongSimulatedGpuInTheSecondProcessMakesAllRanksPlain) {
  const ScopedVariable defect("DS_SIM_DEFECT", "drops-bias"), gpu("DS_SIM_DEFECTIVE_GPU", "2");
  const Words options = narrow_hybrid_options() + Words{"--max-steps", "1", "--batch-size", "4"};
  const Finished many = run(on_simulated_gpus(bare_train_command("many", options)));
  ASSERT_THAT(many, EndedWith(0, "failed its check on cuda:2", "of rank 3", "GPU kernels: plain"));
  EXPECT_EQ(count_of(many.err, "failed its check"), 1);
}

TEST_F(Mpi, F15AKilledProcessWithSimulatedGpusIsNamed) {
  EXPECT_THAT(interrupt(on_simulated_gpus(train_command("many", kEndless)), 2, /*victim=*/1, SIGKILL),
              FailedSaying("the process of rank 2 (cuda:0 on ", "has died"));
}

}  // namespace
}  // namespace ds::test::mpi_test
