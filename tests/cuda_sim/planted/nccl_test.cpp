// Collectives that do not match, beside ones that do.
#include <array>
#include <barrier>
#include <set>
#include <thread>

#include "tests/cuda_sim/libraries/nccl_stand_ins.h"
#include "tests/cuda_sim/planted/support.h"
#include "tests/support/scoped_variable.h"

namespace ds::sim::planted::nccl_test {
namespace {

constexpr int kRanks = 4;

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclInProgress;
  sim::ncclCommGetAsyncError(comm, &state);
  return state;
}

// A communicator on each of the devices, not yet polled.
std::vector<ncclComm_t> join(const std::vector<int>& devices) {
  ncclUniqueId id;
  sim::ncclGetUniqueId(&id);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  const int ranks = static_cast<int>(devices.size());
  std::vector<ncclComm_t> comms(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    cudaSetDevice(devices[rank]);
    EXPECT_EQ(sim::ncclCommInitRankConfig(&comms[rank], ranks, id, rank, &config), ncclInProgress);
  }
  cudaSetDevice(0);
  return comms;
}

std::vector<ncclComm_t> connect(const std::vector<int>& devices) {
  std::vector<ncclComm_t> comms = join(devices);
  for (ncclComm_t comm : comms) EXPECT_EQ(state_of(comm), ncclSuccess);
  return comms;
}

// What one rank's thread holds. Its values start as ramp(kCount, index).
struct Rank {
  int index;
  ncclComm_t comm;
  TestStream stream{};
  DeviceArray values{stream, ramp(kCount, static_cast<float>(index))};

  void all_reduce(size_t count = kCount, ncclDataType_t type = ncclFloat32) const {
    sim::ncclAllReduce(values, values, count, type, ncclSum, comm, stream);
    EXPECT_EQ(state_of(comm), ncclSuccess);
  }
  void broadcast(int root) const {
    sim::ncclBroadcast(values, values, kCount, ncclFloat32, root, comm, stream);
    EXPECT_EQ(state_of(comm), ncclSuccess);
  }
};

template <class Body>
void on_each_rank(const Body& body) {
  const std::vector<ncclComm_t> comms = connect({0, 1, 2, 3});
  {
    std::barrier no_rank_allocates(kRanks);
    std::array<std::jthread, kRanks> threads;
    for (int index = 0; index < kRanks; ++index) {
      threads[index] = std::jthread([&, index] {
        cudaSetDevice(index);
        const Rank rank{index, comms[index]};
        no_rank_allocates.arrive_and_wait();
        body(rank);
        rank.stream.wait();
        no_rank_allocates.arrive_and_wait();
      });
    }
  }
  for (ncclComm_t comm : comms) sim::ncclCommDestroy(comm);
}

Floats sum_over_ranks() {
  Floats sums = ramp(kCount, 0);
  for (float& sum : sums) sum = kRanks * sum + (0 + 1 + 2 + 3);
  return sums;
}

using Nccl = SimulatorTest;

TEST_F(Nccl, MatchingCallsReduceUnderBothPolicies) {
  for (const StreamPolicy policy : {StreamPolicy::awaited_only, StreamPolicy::others_first}) {
    settings().policy = policy;
    on_each_rank([](const Rank& rank) {
      if (rank.index == 1) rank.all_reduce(0);
      rank.all_reduce();
      EXPECT_EQ(rank.values.read(rank.stream), sum_over_ranks());
      rank.values.write(rank.stream, ramp(kCount, static_cast<float>(rank.index)));
      rank.broadcast(kRanks - 1);
      EXPECT_EQ(rank.values.read(rank.stream), ramp(kCount, kRanks - 1));
    });
  }
}

TEST_F(Nccl, AScatterInPlaceMustWriteTheRanksOwnPart) {
  const auto scatter_to_first_part = [](const Rank& rank) {
    sim::ncclReduceScatter(rank.values, rank.values, kCount / kRanks, ncclFloat32, ncclSum, rank.comm, rank.stream);
  };
  EXPECT_DEATH(on_each_rank(scatter_to_first_part), "in place or apart");
}

TEST_F(Nccl, MismatchedCallsAreNamed) {
  const auto count = [](const Rank& rank) { rank.all_reduce(rank.index == 2 ? kCount - 1 : kCount); };
  const auto type = [](const Rank& rank) { rank.all_reduce(2, rank.index == 2 ? ncclFloat64 : ncclFloat32); };
  const auto kind = [](const Rank& rank) { rank.index == 2 ? rank.broadcast(0) : rank.all_reduce(); };
  EXPECT_DEATH(on_each_rank(count), "collective 1 is mismatched.*rank 2 g..es? 63 elements");
  EXPECT_DEATH(on_each_rank(type), "collective 1 is mismatched");
  EXPECT_DEATH(on_each_rank(kind), "collective 1 is mismatched");
}

TEST_F(Nccl, AMissingRankEndsTheWait) {
  settings().patience = std::chrono::milliseconds(100);
  const auto one_skips = [](const Rank& rank) { rank.all_reduce(rank.index == 0 ? 0 : kCount); };
  EXPECT_DEATH(on_each_rank(one_skips), "would never end: rank 0 has not called collective 1");
}

TEST_F(Nccl, TheConsumerNeedsAnEventFromTheCommunicationStream) {
  settings().policy = StreamPolicy::awaited_only;
  for (const bool planted : {false, true}) {
    on_each_rank([&](const Rank& rank) {
      const TestStream compute;
      cudaEvent_t reduced = nullptr;
      cudaEventCreateWithFlags(&reduced, cudaEventDisableTiming);
      rank.all_reduce();
      cudaEventRecord(reduced, rank.stream);
      if (!planted) cudaStreamWaitEvent(compute, reduced);
      EXPECT_EQ(rank.values.read(compute) == sum_over_ranks(), !planted);
      cudaEventDestroy(reduced);
    });
  }
}

TEST_F(Nccl, AnAbortReleasesAStreamWhoseOtherRankNeverComes) {
  const std::vector<ncclComm_t> comms = connect({0, 1});
  cudaSetDevice(1);
  const Rank other{1, comms[1]};
  cudaSetDevice(0);
  const Rank rank{0, comms[0]};
  rank.all_reduce();
  for (int poll = 0; poll < 5; ++poll) EXPECT_EQ(cudaStreamQuery(rank.stream), cudaErrorNotReady);
  EXPECT_DEATH(sim::ncclCommDestroy(comms[1]), "rank 1 destroys its communicator, but has not called collective 1");
  EXPECT_DEATH(other.all_reduce(), "one host thread calls collective 1 for two ranks");
  for (ncclComm_t comm : comms) sim::ncclCommAbort(comm);
  EXPECT_TRUE(all_nan(rank.values.read(rank.stream)));
}

TEST_F(Nccl, NoCallMayWaitForTheGpusUntilAllRanksOfTheProcessHaveEnqueued) {
  const std::vector<ncclComm_t> comms = connect({0, 1});
  cudaSetDevice(1);
  const Rank late{1, comms[1]};
  cudaSetDevice(0);
  const Rank early{0, comms[0]};
  const DeviceArray target;
  void* pinned = nullptr;
  const std::vector<std::pair<std::string, std::function<void()>>> calls = {
      {"cudaMalloc on device 0", [] { const DeviceArray more; }},
      {"cudaMalloc on device 1",
       [] {
         cudaSetDevice(1);
         const DeviceArray more;
         cudaSetDevice(0);
       }},
      {"cudaFree on", [] { cudaFree(nullptr); }},
      {"cudaMallocHost on", [&] { cudaMallocHost(&pinned, 4); }},
      {"cudaFreeHost on", [&] { cudaFreeHost(pinned); }},
      {"cudaDeviceSynchronize on", [] { cudaDeviceSynchronize(); }},
      {"copy", [&] { launch_copy(early.stream, early.values, target); }}};

  early.all_reduce();
  for (const auto& [name, call] : calls) {
    EXPECT_DEATH(call(), name + ".* can deadlock: rank 0 has enqueued collective 1, and rank 1 of the same process");
  }
  std::thread([&] { late.all_reduce(); }).join();
  for (const auto& [name, call] : calls) call();
  EXPECT_EQ(target.read(early.stream)[0], 0 + 1);
  for (ncclComm_t comm : comms) sim::ncclCommDestroy(comm);
}

TEST_F(Nccl, SumsDifferFromCallToCallUnlessNvlsIsOff) {
  const auto distinct_sums = [](const char* nvls) {
    const test::ScopedVariable variable("NCCL_NVLS_ENABLE", nvls);
    std::array<Floats, kRanks> sums;
    on_each_rank([&](const Rank& rank) {
      constexpr std::array<float, kRanks> kTerms = {1e9f, 1, -1e9f, 1};
      for (int call = 0; call < 40; ++call) {
        rank.values.write(rank.stream, Floats(kCount, kTerms[rank.index]));
        rank.all_reduce();
        sums[rank.index].push_back(rank.values.read(rank.stream)[0]);
      }
    });
    for (const Floats& of_rank : sums) EXPECT_EQ(of_rank, sums[0]);
    return std::set(sums[0].begin(), sums[0].end()).size();
  };
  EXPECT_GT(distinct_sums(nullptr), 1);
  EXPECT_EQ(distinct_sums("0"), 1);
}

TEST_F(Nccl, TheFirstCollectiveAllocatesUnlessRuntimeConnectIsOff) {
  const auto allocations = [](const char* runtime_connect) {
    const test::ScopedVariable variable("NCCL_RUNTIME_CONNECT", runtime_connect);
    const Rank rank{0, connect({0})[0]};
    const Counters before = counters();
    rank.all_reduce();
    rank.all_reduce();
    rank.stream.wait();
    sim::ncclCommDestroy(rank.comm);
    return (counters() - before).device_allocations;
  };
  EXPECT_EQ(allocations(nullptr), 1);
  EXPECT_EQ(allocations("0"), 0);
}

TEST_F(Nccl, TwoRanksCannotShareADevice) {
  for (ncclComm_t comm : join({1, 1})) {
    EXPECT_EQ(state_of(comm), ncclInvalidUsage);
    sim::ncclCommAbort(comm);
  }
}

TEST_F(Nccl, ACallMustBePolledBeforeTheNext) {
  const Rank rank{0, join({0})[0]};
  EXPECT_DEATH(rank.all_reduce(), "must have been polled");
  sim::ncclCommAbort(rank.comm);
}

}  // namespace
}  // namespace ds::sim::planted::nccl_test
