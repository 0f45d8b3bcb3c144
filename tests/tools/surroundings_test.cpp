// What the programs take from the host that they run on, and what they tell NCCL.
#include "tests/support/scoped_variable.h"
#include "tests/tools/support/pretend_host.h"
#include "tests/tools/support/program_test.h"
#include "tools/cli/program.h"

namespace ds::test::surroundings_test {
namespace {

class NestedGroups : public ProgramTest {
 protected:
  // The job allows one core and 2 MiB.
  void expect_the_jobs_limits(const PretendHost& host, const std::string& groups) const {
    if (const std::string problem = host.problem(); !problem.empty()) GTEST_SKIP() << problem;
    const Words inside = PretendHost::with_own_users() + host.enter(groups);
    EXPECT_THAT(run(inside + train_command("run", {"--threads", "0", "--hidden-size", "256", "--max-steps", "1"})),
                EndedWith(1, ", 1 thread", "limit of 2 MiB"));
    const std::string clip = dir.write("one.wav", wav_bytes(tones_for("ab"), {.sample_rate = kToneRate}));
    EXPECT_THAT(
        run(inside + Words{built("bin/dsengine-transcribe"), "--model-path", trained_model, "--devices", "cpu", clip}),
        EndedWith(0, ", 1 thread"));
  }
};

TEST_F(NestedGroups, OfVersion2LimitThePrograms) {
  const PretendHost host(PretendHost::kVersion2);
  host.set("job_7/cpu.max", "100000 100000");
  host.set("job_7/memory.max", "2097152");
  host.set("job_7/step_0/memory.max", "max");
  expect_the_jobs_limits(host, "0::/job_7/step_0");
}

TEST_F(NestedGroups, OfVersion1LimitThePrograms) {
  const PretendHost host(PretendHost::kVersion1);
  host.set("cpu,cpuacct/job_7/cpu.cfs_quota_us", "100000");
  host.set("cpu,cpuacct/job_7/cpu.cfs_period_us", "100000");
  host.set("memory/job_7/memory.limit_in_bytes", "2097152");
  host.set("memory/job_7/step_0/memory.limit_in_bytes", "9223372036854771712");
  expect_the_jobs_limits(host, "4:memory:/job_7/step_0\n2:cpu,cpuacct:/job_7\n0::/");
}

// NCCL_NVLS_ENABLE and NCCL_RUNTIME_CONNECT as the body of a program finds them, given what the user has set.
Words nccl_variables(const char* nvls, const char* runtime_connect, std::string_view settings_file = "") {
  const TempDir dir;
  const ScopedVariable file("NCCL_CONF_FILE", dir.write("nccl.conf", settings_file).c_str());
  const ScopedVariable first("NCCL_NVLS_ENABLE", nvls), second("NCCL_RUNTIME_CONNECT", runtime_connect);
  static Words found;
  found.clear();
  std::string name = "program";
  char* word = name.data();
  cli::run_program(word, 1, &word, [](const cli::CommandLine&) {
    for (const char* variable : {"NCCL_NVLS_ENABLE", "NCCL_RUNTIME_CONNECT"}) {
      const char* value = std::getenv(variable);
      found.emplace_back(value != nullptr ? value : "unset");
    }
  });
  return found;
}

TEST(NcclDefaults, AreSetBeforeAProgramDoesAnything) {
  EXPECT_EQ(nccl_variables(nullptr, nullptr), (Words{"0", "0"}));
  EXPECT_EQ(nccl_variables("", ""), (Words{"0", "0"}));  // NCCL takes these as not set
}

TEST(NcclDefaults, YieldToTheUsersVariablesAndSettingsFile) {
  EXPECT_EQ(nccl_variables("2", nullptr), (Words{"2", "0"}));
  EXPECT_EQ(nccl_variables(nullptr, "1"), (Words{"0", "1"}));
  const char* file = "#NCCL_RUNTIME_CONNECT=1\nNCCL_DEBUG=INFO\nNCCL_NVLS_ENABLE=1\n";
  EXPECT_EQ(nccl_variables(nullptr, nullptr, file), (Words{"1", "0"}));
  EXPECT_EQ(nccl_variables("2", nullptr, file), (Words{"2", "0"}));
}

using FourSimulatedGpus = ProgramTest;

TEST_F(FourSimulatedGpus, P5TrainToTheSameBitsUnlessTheUserTurnsNvlsOn) {
  if (!std::filesystem::exists(built("tests/sim_train"))) GTEST_SKIP() << "this build has no simulator";
  const ScopedVariable no_file("NCCL_CONF_FILE", "/dev/null");
  const auto trained = [&](const std::string& folder, const char* nvls) {
    const ScopedVariable variable("NCCL_NVLS_ENABLE", nvls);
    Words command = train_command(folder, {"--max-steps", "3", "--devices", "cuda"});
    command[0] = built("tests/sim_train");
    EXPECT_THAT(run(command), EndedWith(0, "cuda:3", "over NCCL"));
    return read_file(model(folder));
  };
  const std::string first = trained("first", nullptr);
  EXPECT_TRUE(trained("second", nullptr) == first);
  EXPECT_FALSE(trained("nvls", "1") == first);
}

}  // namespace
}  // namespace ds::test::surroundings_test
