#include "engine/comm/ranks.h"

#include "common/error.h"
#include "engine/comm/supervisor.h"

namespace ds {
namespace {

class OneProcess final : public Cluster {
 public:
  int process() const override { return 0; }
  int processes() const override { return 1; }
  int local_process() const override { return 0; }
  int local_processes() const override { return 1; }
};

}  // namespace

std::unique_ptr<Cluster> join_cluster() { return std::make_unique<OneProcess>(); }

void run_ranks(Cluster& cluster, const RankOptions& options, const std::function<void(Communicator&)>& body) {
  if (options.devices.empty()) fail<UsageError>("a process needs at least one device");
  if (cluster.processes() > 1 || options.devices.size() > 1) return comm::supervise_ranks(cluster, options, body);
  const std::unique_ptr<Stream> stream = kernels::open_stream(options.devices[0], options.stream);
  SoloCommunicator solo(*stream);
  body(solo);
}

}  // namespace ds
