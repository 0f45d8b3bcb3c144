#pragma once

#include <optional>

#include "engine/comm/communicator.h"
#include "engine/comm/process_collectives.h"
#include "engine/comm/sum.h"
#include "engine/comm/team.h"

namespace ds::comm {

// Where the ranks of one process leave things for each other, by seat.
struct SharedMemory {
  SharedMemory(Team& team, ProcessLink* link);

  std::vector<char*> tensors;
  std::vector<std::string> parts, gathered;
  // With other processes:
  std::optional<ProcessCollectives> processes;
  SharedBytes outgoing = std::make_shared<std::vector<char>>();
};

// Collectives in host memory: shared memory within a process, then MPI between processes. A GPU's tensor is copied to
// the host and back.
class HostCommunicator final : public Communicator {
 public:
  HostCommunicator(Team& team, SharedMemory& shared, int seat, Stream& stream)
      : team_(team), shared_(shared), seat_(seat), stream_(stream) {}

  int rank() const override { return team_.rank_at(seat_); }
  int size() const override { return team_.roster().ranks(); }
  Stream& stream() const override { return stream_; }
  std::string_view transport() const override { return shared_.processes ? "MPI" : "shared memory"; }
  void all_reduce(const Tensor& tensor) override;
  // The sum waits for finish_all_reduces(): there is no idle processor to overlap with, and ranks meet less often.
  void start_all_reduce(const Tensor& tensor) override;
  void start_reduce_scatter(const Tensor& tensor) override;
  void finish_all_reduces() override;
  void all_gather_parts(const Tensor& tensor) override;
  void broadcast(const Tensor& tensor) override;
  std::vector<std::string> all_gather(std::string_view bytes) override;
  void wait() override { stream_.wait(); }
  double seconds_waited() const override { return seconds_waited_; }

  // Returns when every rank has done its work.
  void finish();
  // Checks a call on a tensor against the other ranks' calls, without waiting for them.
  void announce(Call::Kind kind, const Tensor& tensor);
  Team& team() const { return team_; }
  int seat() const { return seat_; }

 private:
  // An all_reduce or a reduce_scatter.
  void sum(Call::Kind kind, const Tensor& tensor);
  void start_sum(Call::Kind kind, const Tensor& tensor);
  Slice own_part(const Tensor& tensor) const;
  void enter(const Call& call);
  void require_usable(Call::Kind kind, const Tensor& tensor) const;
  std::vector<std::string> gather(Call::Kind kind, std::string_view bytes);
  // Puts the tensor's values where the other ranks can reach them, and returns when they have done the same.
  void lend(const Tensor& tensor);
  // Runs `collective` on the outgoing buffer, and gives this rank the slice of its result.
  void across_processes(const Tensor& tensor, Slice wanted, const std::function<void(ProcessCollectives&)>& collective);
  void take_back(const Tensor& tensor);

  Team& team_;
  SharedMemory& shared_;
  int seat_;
  Stream& stream_;
  std::vector<char> staged_;  // a GPU tensor's values
  std::vector<std::pair<Call::Kind, Tensor>> started_;
  double seconds_waited_ = 0;
};

}  // namespace ds::comm
