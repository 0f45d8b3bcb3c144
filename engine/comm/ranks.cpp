#include "engine/comm/ranks.h"

#include <cstdlib>

#include "common/error.h"
#include "engine/comm/mpi_cluster.h"
#include "engine/comm/supervisor.h"

namespace ds {
namespace {

class OneProcess final : public Cluster {
 public:
  int process() const override { return 0; }
  int processes() const override { return 1; }
  std::vector<int> local_processes() const override { return {0}; }
};

}  // namespace

std::unique_ptr<Cluster> join_cluster() {
  const std::optional<comm::Launch> launch = comm::detect_launch([](const char* name) { return std::getenv(name); });
  if (!launch) return std::make_unique<OneProcess>();
  if (!launch->offers_pmi) launch->refuse_separate_copies();
#if DS_WITH_MPI
  return comm::join_mpi_cluster(*launch);
#else
  fail(
      "{} started {} processes, but this program was built without MPI. Install Open MPI's headers (Debian: "
      "libopenmpi-dev) and build it again, or start one process with several --devices.",
      launch->launcher, launch->processes);
#endif
}

void run_ranks(Cluster& cluster, const RankOptions& options, const std::function<void(Communicator&)>& body) {
  if (options.devices.empty()) fail<UsageError>("a process needs at least one device");
  if (cluster.processes() > 1 || options.devices.size() > 1) return comm::supervise_ranks(cluster, options, body);
  const std::unique_ptr<Stream> stream = kernels::open_stream(options.devices[0], options.stream);
  SoloCommunicator solo(*stream);
  body(solo);
}

}  // namespace ds
