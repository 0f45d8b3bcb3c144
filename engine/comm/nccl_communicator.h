#pragma once

#include <memory>
#include <thread>

#include "engine/comm/host_communicator.h"
#include "kernels/base/gpu_link.h"

namespace ds::comm {

// Whether every rank of the run has a GPU to itself, as NCCL requires. All ranks call this, and get the same answer.
bool each_rank_has_its_own_gpu(Communicator& host);

// Tensors go from GPU to GPU on a stream of their own, and no call on them makes the host wait for a GPU, only for
// the threads of its process's other ranks. Host bytes, and the checks that the ranks are in step, still go through the
// host communicator.
class NcclCommunicator final : public Communicator {
 public:
  explicit NcclCommunicator(HostCommunicator& host);
  // All ranks call connect() first, and disconnect() once all have finished. Without that, NCCL is aborted.
  void connect();
  void disconnect();

  int rank() const override { return host_.rank(); }
  int size() const override { return host_.size(); }
  Stream& stream() const override { return host_.stream(); }
  std::string_view transport() const override { return "NCCL"; }
  void all_reduce(const Tensor& tensor) override;
  void start_all_reduce(const Tensor& tensor) override;
  void start_reduce_scatter(const Tensor& tensor) override;
  void finish_all_reduces() override;
  void all_gather_parts(const Tensor& tensor) override;
  void broadcast(const Tensor& tensor) override;
  std::vector<std::string> all_gather(std::string_view bytes) override { return host_.all_gather(bytes); }
  void wait() override;
  double seconds_waited() const override { return host_.seconds_waited() + seconds_waited_; }

 private:
  void enqueue(Call::Kind kind, const Tensor& tensor);
  void start_on_link(Call::Kind kind, const Tensor& tensor);
  void meet_ranks_of_process();
  void await_nccl(const std::function<bool()>& done);
  void abort_when_abandoned(const std::stop_token& stop);

  HostCommunicator& host_;
  Team& team_;
  std::vector<Tensor> started_;  // keeps their memory from the pool, which knows only the rank's own stream
  std::unique_ptr<kernels::GpuLink> link_;
  // The rank's own thread may be inside a CUDA call that ends only when the collectives do.
  std::jthread watchdog_;
  double seconds_waited_ = 0;
};

}  // namespace ds::comm
