#pragma once

#include <string>
#include <vector>

#include "common/random.h"
#include "engine/comm/process_link.h"
#include "engine/comm/team.h"

namespace ds::comm {

// Collectives between processes, which the first rank of each makes for all of its ranks. MPI's own are not used: they
// choose the order of a sum by size and network, and cannot say whom they are waiting for.
class ProcessCollectives {
 public:
  ProcessCollectives(ProcessLink& link, Team& team) : link_(link), team_(team) {}

  // Follows every call of the rank. Transfers are keyed by this history, so those of ranks out of step never meet.
  void note(const Call& call);

  // These work on the first `count` values, or `bytes` bytes, of the buffer. A sum is taken in process order.
  void all_reduce(const SharedBytes& values, DType type, int64_t count);
  // For these two, a process has the part_of_rank() of each of its ranks.
  void reduce_scatter(const SharedBytes& values, DType type, int64_t count);
  void all_gather_parts(const SharedBytes& values, DType type, int64_t count);
  void broadcast(const SharedBytes& values, size_t bytes);
  // From the parts of this process's ranks to those of all ranks.
  std::vector<std::string> all_gather(const std::vector<std::string>& own_parts);

 private:
  std::vector<Region> parts_of_processes(const SharedBytes& values, DType type, int64_t count) const;
  // Every process gets the sum of its own slice.
  void sum_slices(const std::vector<Region>& slices, DType type);
  // Every process sends its own region to all others, and receives theirs.
  void share(const std::vector<Region>& regions);
  void finish_transfers();

  ProcessLink& link_;
  Team& team_;
  RandomKey history_{0};
  SharedBytes received_ = std::make_shared<std::vector<char>>();
};

}  // namespace ds::comm
