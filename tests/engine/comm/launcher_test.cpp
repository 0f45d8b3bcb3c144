#include "engine/comm/launcher.h"

#include <map>

#include "tests/support/errors.h"

namespace ds::test::launcher_test {
namespace {

std::optional<comm::Launch> launch_with(const std::map<std::string, std::string>& environment) {
  return comm::detect_launch([&](const char* name) {
    const auto found = environment.find(name);
    return found == environment.end() ? nullptr : found->second.c_str();
  });
}

auto IsLaunch(const char* launcher, int processes, bool offers_pmi, double seconds_to_kill = 2) {
  return ::testing::Optional(::testing::FieldsAre(launcher, processes, offers_pmi, seconds_to_kill));
}

TEST(Launcher, OneProcessNeedsNoMpi) {
  EXPECT_FALSE(launch_with({}));
  EXPECT_FALSE(launch_with({{"OMPI_COMM_WORLD_SIZE", "1"}, {"SLURM_STEP_NUM_TASKS", "4"}}));
  EXPECT_FALSE(launch_with({{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}}));  // a batch script without srun
  EXPECT_FALSE(launch_with({{"SLURM_NTASKS", "8"}, {"SLURM_STEP_NUM_TASKS", "1"}}));
}

TEST(Launcher, IsToldByItsVariables) {
  EXPECT_THAT(launch_with({{"OMPI_COMM_WORLD_SIZE", "16"}, {"SLURM_STEP_NUM_TASKS", "2"}}),
              IsLaunch("mpirun", 16, true));
  EXPECT_THAT(launch_with({{"OMPI_COMM_WORLD_SIZE", "2"}, {"PRTE_LAUNCHED", "1"}}), IsLaunch("mpirun", 2, true, 0.5));
  EXPECT_THAT(launch_with({{"SLURM_STEP_NUM_TASKS", "4"}, {"PMIX_RANK", "0"}}), IsLaunch("srun", 4, true));
  EXPECT_THAT(launch_with({{"SLURM_STEP_NUM_TASKS", "4"}}), IsLaunch("srun", 4, false));
  EXPECT_THAT(launch_with({{"PMI_SIZE", "2"}, {"PMI_RANK", "0"}}), IsLaunch("mpirun", 2, true));
}

}  // namespace
}  // namespace ds::test::launcher_test
