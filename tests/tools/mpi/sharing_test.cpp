// How the processes of one machine divide its GPUs, cores and memory.
#include <fmt/format.h>
#include <sched.h>

#include "tests/tools/mpi/mpirun.h"
#include "tests/tools/support/pretend_host.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::sharing_test {
namespace {

class Sharing : public ProgramTest {
 protected:
  void SetUp() override {
    if (run({"sh", "-c", "command -v mpirun"}).status != 0) GTEST_SKIP() << "mpirun is not installed";
  }

  // One process for each command.
  Words mpirun(const std::vector<Words>& commands) const {
    return Words{"env", "TMPDIR=" + dir.path().string()} + kOnLoopback + one_process_each(commands);
  }

  // A process that sees so many of the machine's GPUs, and numbers them from 0.
  Words seeing(int first_gpu, int count, const std::string& folder) const {
    Words command = train_command(folder, {"--max-steps", "1", "--devices", "auto"});
    command[0] = built("tests/sim_train");
    return Words{"env", fmt::format("DS_SIM_FIRST_GPU={}", first_gpu), fmt::format("DS_SIM_DEVICES={}", count)} +
           command;
  }

  Finished train_two_tasks(const Words& options) const {
    const Words command = train_command("run", Words{"--max-steps", "1"} + options);
    return run(PretendHost::with_own_users() +
               mpirun({host.enter("0::/job/task_0") + command, host.enter("0::/job/task_1") + command}));
  }

  const PretendHost host{PretendHost::kVersion2};
};

// As under Slurm's --gpus-per-task=4.
TEST_F(Sharing, TasksWithSimulatedGpusOfTheirOwnUseThemAll) {
  EXPECT_THAT(run(mpirun({seeing(0, 4, "run"), seeing(4, 4, "run")})),
              EndedWith(0, "devices: cuda:0, cuda:1, cuda:2, cuda:3, cuda:0, cuda:1, cuda:2, cuda:3 (", "over NCCL"));
}

TEST_F(Sharing, OnlyProcessesThatSeeTheSameSimulatedGpusDivideThem) {
  EXPECT_THAT(run(mpirun({seeing(0, 4, "run"), seeing(4, 2, "run"), seeing(0, 4, "run")})),
              EndedWith(0, "devices: cuda:0, cuda:1, cuda:0, cuda:1, cuda:2, cuda:3 (", "over NCCL"));
}

TEST_F(Sharing, ProcessesDivideTheCoresThatTheyAreAllBoundTo) {
  if (const std::string problem = host.problem(); !problem.empty()) GTEST_SKIP() << problem;
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  const int half = std::max(CPU_COUNT(&allowed) / 2, 1);
  EXPECT_THAT(train_two_tasks({"--threads", "0"}), EndedWith(0, fmt::format(", {} thread", half)));
}

TEST_F(Sharing, AJobsMemoryIsDividedAndATasksOwnIsNot) {
  if (const std::string problem = host.problem(); !problem.empty()) GTEST_SKIP() << problem;
  host.set("job/memory.max", std::to_string(6 << 20));
  EXPECT_THAT(train_two_tasks({"--hidden-size", "256"}), EndedWith(1, "limit of 3 MiB"));
  for (const std::string task : {"task_0", "task_1"}) host.set("job/" + task + "/memory.max", std::to_string(2 << 20));
  EXPECT_THAT(train_two_tasks({"--hidden-size", "256"}), EndedWith(1, "limit of 2 MiB"));
}

}  // namespace
}  // namespace ds::test::sharing_test
