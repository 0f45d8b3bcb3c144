// What the NCCL communicator asks of the CUDA runtime.
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "engine/comm/ranks.h"
#include "kernels/base/cuda/stream.h"
#include "tests/cuda_sim/machine/streams.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"

namespace ds::test::nccl_step_test {
namespace {

void on_two_gpus(const std::function<void(Communicator&)>& body, RankOptions options = {.timeout_seconds = 10}) {
  options.devices = {Device::cuda(3), Device::cuda(1)};
  run_ranks(*join_cluster(), options, body);
}

// Work that is queued from now on does not run until `released`.
void hold_gpu(Stream& stream, const std::atomic<bool>& released) {
  cudaStream_t native = kernels::as_cuda(stream).native();
  const sim::Lock lock = sim::lock_machine();
  sim::queue_of(native, "the test").push_gate([&] { return released ? sim::Obstacle() : "the test holds it"; });
}

sim::Counters counters_at_rest(Communicator& comm) {
  comm.all_gather("");
  const sim::Counters counters = sim::counters();
  comm.all_gather("");
  return counters;
}

TEST(SteadyStep, AShardedOptimizerAllocatesNothingAndAddsNoWait) {
  on_two_gpus([](Communicator& comm) {
    const auto model = first_specimen("eend").make_model(comm.stream(), nullptr, Precision::bf16);
    WholeBatchStep step(comm, *model, {.bucket_size = 200, .shard_optimizer = true});
    const data::Batch batch = made_up_batch(*model, {20, 13});
    step(batch, 1e-3, RandomKey(1));
    const sim::Counters before = counters_at_rest(comm);
    EXPECT_TRUE(step(batch, 1e-3, RandomKey(2)).applied);
    const sim::Counters made = counters_at_rest(comm) - before;
    EXPECT_EQ(made.device_allocations + made.pinned_allocations + made.pageable_copies, 0);
    EXPECT_EQ(made.host_waits, comm.size());
  });
}

TEST(SteadyStep, CollectivesAllocateNothingAndAddNoWait) {
  on_two_gpus([](Communicator& comm) {
    const Tensor gradients = Tensor::zeros(comm.stream(), {300});
    const Tensor statistics = Tensor::zeros(comm.stream(), {8}, DType::f64);
    const sim::Counters before = counters_at_rest(comm);
    for (const int64_t first : {200, 100, 0}) {
      comm.all_reduce(statistics);
      comm.start_all_reduce(gradients.slice(first, {100}));
    }
    comm.finish_all_reduces();
    comm.wait();
    const sim::Counters made = counters_at_rest(comm) - before;
    EXPECT_EQ(made.device_allocations + made.pinned_allocations + made.pageable_copies, 0);
    EXPECT_EQ(made.host_waits, comm.size());
  });
}

TEST(SteadyStep, WorkGoesOnWhileAStartedSumWaitsForAnotherRank) {
  std::atomic<bool> first_has_gone_on = false;
  on_two_gpus([&](Communicator& comm) {
    const Tensor bucket = Tensor::from_host(comm.stream(), {1}, std::vector{2.0f});
    if (comm.rank() == 1) hold_gpu(comm.stream(), first_has_gone_on);
    comm.start_all_reduce(bucket);
    Tensor::zeros(comm.stream(), {100});
    comm.wait();
    if (comm.rank() == 0) first_has_gone_on = true;
    comm.finish_all_reduces();
    EXPECT_EQ(bucket.to_host(comm.stream())[0], 4);
  });
}

class RanksOfOneProcess : public ::testing::Test {
 protected:
  ~RanksOfOneProcess() override { sim::settings().before_collective = nullptr; }

  static void fall_behind(int rank) {
    if (rank == 1) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }

  // Each kind of collective, between allocations for which the pool must grow.
  static void grow_pools_around_collectives(const std::function<void(int rank)>& before_growing) {
    on_two_gpus([&](Communicator& comm) {
      const Tensor values = Tensor::from_host(comm.stream(), {1}, std::vector{comm.rank() + 1.0f});
      std::vector<Tensor> held;
      const auto grow = [&] {
        before_growing(comm.rank());
        const auto acquisitions = comm.stream().memory_use().acquisitions;
        held.push_back(Tensor::empty(comm.stream(), {1 << 23}));
        EXPECT_GT(comm.stream().memory_use().acquisitions, acquisitions);
      };
      for (const auto collective :
           {&Communicator::all_reduce, &Communicator::broadcast, &Communicator::start_all_reduce}) {
        grow();
        (comm.*collective)(values);
      }
      grow();
      comm.finish_all_reduces();
      EXPECT_EQ(values.to_host(comm.stream())[0], 6);
    });
  }
};

TEST_F(RanksOfOneProcess, ALateOneMayGrowItsPoolBeforeACollective) { grow_pools_around_collectives(fall_behind); }

TEST_F(RanksOfOneProcess, AnEarlyOneMayGrowItsPoolAfterACollective) {
  sim::settings().before_collective = fall_behind;
  grow_pools_around_collectives([](int /*rank*/) {});
}

TEST_F(RanksOfOneProcess, F15OneThatIsStuckInsideNcclIsNamed) {
  std::promise<void> given_up;
  sim::settings().before_collective = [&](int rank) {
    if (rank == 1) given_up.get_future().wait_for(std::chrono::seconds(20));
  };
  const auto sum = [](Communicator& comm) {
    comm.all_reduce(Tensor::zeros(comm.stream(), {8}));
    comm.wait();
  };
  const RankOptions options{.timeout_seconds = 1, .on_stuck = [&](const std::string&) { given_up.set_value(); }};
  EXPECT_THAT(error_of([&] { on_two_gpus(sum, options); }), Mentions("rank 1 (cuda:1) stalled"));
}

}  // namespace
}  // namespace ds::test::nccl_step_test
