#include "engine/comm/launcher.h"

#include <charconv>
#include <cstring>

#include "common/error.h"

namespace ds::comm {

void Launch::refuse_separate_copies() const {
  fail("{} started {} processes, but Open MPI cannot connect them, so each would do all of the work alone. {}",
       launcher, processes,
       launcher == "srun" ? "Use srun --mpi=pmix (srun --mpi=list shows whether Slurm has it), or Open MPI's mpirun."
                          : "Use the mpirun of the Open MPI that is installed.");
}

std::optional<Launch> detect_launch(const std::function<const char*(const char*)>& variable) {
  const auto count = [&](const char* name) {
    int value = 0;
    if (const char* text = variable(name)) std::from_chars(text, text + std::strlen(text), value);
    return value;
  };
  // mpirun comes first, since it starts its own helpers with srun. SLURM_NTASKS says nothing: a batch script has it
  // too.
  Launch launch{"mpirun", count("OMPI_COMM_WORLD_SIZE")};
  if (variable("PRTE_LAUNCHED") != nullptr) launch.seconds_from_warning_to_kill = 0.5;  // Open MPI 5's
  if (launch.processes == 0) {
    launch = {"srun", count("SLURM_STEP_NUM_TASKS"),
              variable("PMIX_RANK") != nullptr || variable("PMI_RANK") != nullptr};
  }
  if (launch.processes == 0) launch = {"mpirun", count("PMI_SIZE")};  // that of another MPI
  return launch.processes > 1 ? std::optional(launch) : std::nullopt;
}

}  // namespace ds::comm
