// What the NCCL communicator asks of the CUDA runtime.
#include <gtest/gtest.h>

#include <future>

#include "engine/comm/ranks.h"
#include "tests/cuda_sim/simulator.h"

namespace ds::test::nccl_step_test {
namespace {

void on_two_gpus(const std::function<void(Communicator&)>& body) {
  run_ranks(*join_cluster(), {.devices = {Device::cuda(3), Device::cuda(1)}, .timeout_seconds = 10}, body);
}

TEST(SteadyStep, CollectivesAllocateNothingAndAddNoWait) {
  on_two_gpus([](Communicator& comm) {
    const Tensor gradients = Tensor::zeros(comm.stream(), {300});
    const Tensor statistics = Tensor::zeros(comm.stream(), {8}, DType::f64);
    const auto counters_at_rest = [&] {
      comm.all_gather("");
      const sim::Counters counters = sim::counters();
      comm.all_gather("");
      return counters;
    };
    const sim::Counters before = counters_at_rest();
    for (const int64_t first : {200, 100, 0}) {
      comm.all_reduce(statistics);
      comm.start_all_reduce(gradients.slice(first, {100}));
    }
    comm.finish_all_reduces();
    comm.wait();
    const sim::Counters made = counters_at_rest() - before;
    EXPECT_EQ(made.device_allocations + made.pinned_allocations + made.pageable_copies, 0);
    EXPECT_EQ(made.host_waits, comm.size());
  });
}

TEST(SteadyStep, WorkGoesOnWhileAStartedSumWaitsForAnotherRank) {
  std::promise<void> first_has_gone_on;
  on_two_gpus([&](Communicator& comm) {
    const Tensor bucket = Tensor::from_host(comm.stream(), {1}, std::vector{2.0f});
    if (comm.rank() == 1) first_has_gone_on.get_future().wait_for(std::chrono::seconds(20));
    comm.start_all_reduce(bucket);
    Tensor::zeros(comm.stream(), {100});
    comm.wait();
    if (comm.rank() == 0) first_has_gone_on.set_value();
    comm.finish_all_reduces();
    EXPECT_EQ(bucket.to_host(comm.stream())[0], 4);
  });
}

}  // namespace
}  // namespace ds::test::nccl_step_test
