#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/echo.h"
#include "engine/comm/communicator.h"

namespace ds {
namespace comm {
class ProcessLink;
}

// The processes of one run: those that mpirun or srun started together, or else only this one.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual int process() const = 0;
  virtual int processes() const = 0;
  // Those on this machine, in order, with this one among them.
  virtual std::vector<int> local_processes() const = 0;
  // For run_ranks(). An only process has none.
  virtual comm::ProcessLink* link() { return nullptr; }
};

// Loads MPI only if a launcher started several processes.
std::unique_ptr<Cluster> join_cluster();

struct RankOptions {
  std::vector<Device> devices;    // this process's ranks, in order; one may be listed twice
  kernels::StreamOptions stream;  // of each
  double timeout_seconds = 600;   // how long ranks wait for a missing one
  // Called, on any thread, with the failure when a rank is stuck beyond recall and run_ranks() cannot return. A program
  // reports it and exits.
  std::function<void(const std::string&)> on_stuck;
};

// Runs `body` on a thread for each of this process's ranks; ranks are numbered by process, then by device list. If any
// rank throws, dies or stalls, all end and this throws, naming that rank. An error that every rank throws alike, or
// that of an only rank, is passed on as it is. A UsageError stays one.
void run_ranks(Cluster& cluster, const RankOptions& options, const std::function<void(Communicator&)>& body);

}  // namespace ds
