#pragma once

#include "engine/comm/launcher.h"
#include "engine/comm/ranks.h"

namespace ds::comm {

// Starts MPI, which a process can do only once. Only a build with Open MPI's headers defines this.
std::unique_ptr<Cluster> join_mpi_cluster(const Launch& launch);

}  // namespace ds::comm
