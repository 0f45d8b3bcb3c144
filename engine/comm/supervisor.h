#pragma once

#include "engine/comm/ranks.h"

namespace ds::comm {

// run_ranks() without its shortcut for an only rank. The calling thread watches over the ranks' threads.
void supervise_ranks(Cluster& cluster, const RankOptions& options, const std::function<void(Communicator&)>& body);

}  // namespace ds::comm
