// What every communicator computes.
#include <cmath>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

#include "common/random.h"
#include "tests/engine/comm/arrangements.h"
#include "tests/support/errors.h"

namespace ds::test::conformance_test {
namespace {

using Kind = Arrangement::Kind;
using Conformance = InEachArrangement;
using Parts = InEachArrangement;

// Of very different sizes, so that the order of a sum shows in its bits.
template <class T>
std::vector<T> values_of(int rank, int64_t count, int draw = 0) {
  Random random(RandomKey(draw) / rank / count);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(std::ldexp(random.uniform(-1, 1), static_cast<int>(random.below(8))));
  return values;
}

template <class T>
Tensor tensor_of(Communicator& comm, const std::vector<T>& values) {
  Tensor tensor = Tensor::empty(comm.stream(), {std::ssize(values)}, dtype_of<T>());
  comm.stream().upload(static_cast<kernels::Out>(tensor).data, values.data(), tensor.bytes());
  return tensor;
}

template <class T>
std::vector<T> read(Communicator& comm, const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  tensor.download<T>(comm.stream(), values);
  comm.wait();
  return values;
}

template <class T>
std::string bits_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
void expect_sum(Communicator& comm, const std::vector<T>& found, int draw = 0) {
  std::vector<long double> exact(found.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const std::vector<T> term = values_of<T>(rank, std::ssize(found), draw);
    for (size_t i = 0; i < term.size(); ++i) exact[i] += term[i];
  }
  const long double tolerance = 128.0L * comm.size() * comm.size() * std::numeric_limits<T>::epsilon();
  size_t wrong = 0;
  for (size_t i = 0; i < found.size(); ++i) wrong += std::abs(found[i] - exact[i]) <= tolerance ? 0 : 1;
  EXPECT_EQ(wrong, 0) << "of " << found.size() << " values on rank " << comm.rank();
  const std::vector<std::string> all = comm.all_gather(bits_of(found));
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 1) << "the ranks hold different bits";
}

// None, fewer than there are ranks, and more than MPI sends at once.
constexpr std::array<int64_t, 5> kCounts = {0, 1, 5, 1031, 70001};

TEST_P(Conformance, RanksAreNumberedByProcessThenByDevice) {
  run([&](Communicator& comm) {
    EXPECT_EQ(comm.size(), ranks());
    const std::vector<std::string> processes = comm.all_gather(std::to_string(cluster().process()));
    EXPECT_TRUE(std::is_sorted(processes.begin(), processes.end()));
    const auto first = std::find(processes.begin(), processes.end(), processes[comm.rank()]) - processes.begin();
    EXPECT_EQ(comm.stream().device(), options.devices.at(comm.rank() - first));
  });
}

TEST_P(Conformance, TheTransportSuitsTheDevices) {
  const char* on_the_host = cluster().processes() > 1 ? "MPI" : ranks() > 1 ? "shared memory" : "nothing";
  run([&](Communicator& comm) {
    EXPECT_EQ(comm.transport(), GetParam().kind == Kind::own_gpus ? "NCCL" : on_the_host);
  });
}

TEST_P(Conformance, AllReduceGivesEveryRankTheSameSum) {
  run([](Communicator& comm) {
    for (const int64_t count : kCounts) {
      const Tensor floats = tensor_of(comm, values_of<float>(comm.rank(), count));
      const Tensor doubles = tensor_of(comm, values_of<double>(comm.rank(), count));
      comm.all_reduce(floats);
      comm.all_reduce(doubles);
      expect_sum(comm, read<float>(comm, floats));
      expect_sum(comm, read<double>(comm, doubles));
    }
  });
}

TEST_P(Conformance, ASumHasTheSameBitsOnEveryRun) {
  std::set<std::string> sums;
  for (int attempt = 0; attempt < 2; ++attempt) {
    std::mutex mutex;
    run([&](Communicator& comm) {
      const Tensor tensor = tensor_of(comm, values_of<float>(comm.rank(), 4099));
      // Ranks arrive in one order, then in the other.
      std::this_thread::sleep_for(std::chrono::milliseconds(attempt == 0 ? comm.rank() : comm.size() - comm.rank()));
      comm.all_reduce(tensor);
      const std::string bits = bits_of(read<float>(comm, tensor));
      const std::lock_guard lock(mutex);
      sums.insert(bits);
    });
  }
  EXPECT_EQ(sums.size(), 1);
}

// As in a backward pass: buckets of one buffer, each written just before it starts, with other sums in between.
TEST_P(Conformance, StartedSumsAreOrderedAgainstTheStream) {
  run([](Communicator& comm) {
    constexpr int64_t kBuckets = 4, kSize = 333;
    const Tensor buffer = Tensor::zeros(comm.stream(), {kBuckets * kSize + 1});
    const auto bucket = [&](int index) { return buffer.slice(index * kSize, {kSize}); };
    for (int step = 0; step < 3; ++step) {
      const Tensor statistics = tensor_of(comm, values_of<double>(comm.rank(), 7, step));
      for (int index = 0; index < kBuckets; ++index) {
        bucket(index).upload(comm.stream(), values_of<float>(comm.rank(), kSize, step * kBuckets + index));
        comm.start_all_reduce(bucket(index));
        if (index == 1) comm.all_reduce(statistics);
      }
      comm.finish_all_reduces();
      const Tensor copy = Tensor::empty(comm.stream(), buffer.shape());
      copy.copy_from(comm.stream(), buffer);
      buffer.slice(0, {kBuckets * kSize}).zero(comm.stream());
      for (int index = 0; index < kBuckets; ++index) {
        expect_sum(comm, read<float>(comm, copy.slice(index * kSize, {kSize})), step * kBuckets + index);
      }
      expect_sum(comm, read<double>(comm, statistics), step);
      EXPECT_EQ(read<float>(comm, buffer), std::vector<float>(buffer.size()));
    }
  });
}

TEST_P(Conformance, AStartedTensorMayBeDropped) {
  run([](Communicator& comm) {
    comm.start_all_reduce(tensor_of(comm, values_of<float>(comm.rank(), 64)));
    const std::vector<float> own = values_of<float>(comm.rank(), 64, 1);
    const Tensor next = tensor_of(comm, own);
    comm.finish_all_reduces();
    EXPECT_EQ(read<float>(comm, next), own);
  });
}

TEST_P(Conformance, BroadcastGivesEveryRankTheBitsOfRankZero) {
  const auto values = [](int rank, int64_t count) {
    std::vector<float> drawn = values_of<float>(rank, count);
    if (count > 0 && rank == 0) drawn.back() = -0.0f;  // which adding zeros would lose
    return drawn;
  };
  run([&](Communicator& comm) {
    for (const int64_t count : kCounts) {
      const Tensor tensor = tensor_of(comm, values(comm.rank(), count));
      comm.broadcast(tensor);
      EXPECT_TRUE(bits_of(read<float>(comm, tensor)) == bits_of(values(0, count))) << count << " values";
    }
  });
}

TEST_P(Conformance, AllGatherCarriesAnyBytesInRankOrder) {
  const auto part = [](int rank, int round) {
    const std::array<int64_t, 3> counts = {0, rank + 1, 20000};
    return round == 0 ? "" : bits_of(values_of<float>(rank, counts[(rank + round) % 3]));
  };
  run([&](Communicator& comm) {
    for (int round = 0; round < 4; ++round) {
      const std::vector<std::string> all = comm.all_gather(part(comm.rank(), round));
      ASSERT_EQ(all.size(), comm.size());
      for (int rank = 0; rank < comm.size(); ++rank) EXPECT_TRUE(all[rank] == part(rank, round)) << "rank " << rank;
    }
  });
}

// One rank alone reads a result, as when it saves a checkpoint, while the others have moved on.
TEST_P(Conformance, OneRankMayWaitAlone) {
  run([](Communicator& comm) {
    const Tensor tensor = tensor_of<float>(comm, {1});
    comm.all_reduce(tensor);
    if (comm.rank() == 0) {
      EXPECT_EQ(read<float>(comm, tensor)[0], comm.size());
    }
    comm.all_gather("");
    EXPECT_EQ(comm.seconds_waited() > 0, comm.transport() != "nothing");
  });
}

TEST_P(Conformance, ManyCallsInARowDoNotMix) {
  run([](Communicator& comm) {
    Random random(RandomKey(7));
    for (int call = 0; call < 100; ++call) {
      const Tensor tensor = tensor_of(comm, std::vector(1 + random.below(40), static_cast<float>(call + comm.rank())));
      const bool sum = random.below(2) == 0;
      sum ? comm.all_reduce(tensor) : comm.broadcast(tensor);
      const int expected = sum ? call * comm.size() + comm.size() * (comm.size() - 1) / 2 : call;
      EXPECT_EQ(read<float>(comm, tensor), std::vector(tensor.size(), static_cast<float>(expected)));
    }
  });
}

TEST_P(Conformance, ATensorOfAnotherDeviceIsRefused) {
  run([](Communicator& comm) {
    const Tensor foreign = Tensor::zeros(*kernels::open_stream(Device::cpu(99), {}), {3});
    const auto names_both = Mentions("cpu:99", comm.stream().device().name());
    EXPECT_THAT(error_of([&] { comm.all_reduce(foreign); }), names_both);
    EXPECT_THAT(error_of([&] { comm.start_all_reduce(foreign); }), names_both);
    EXPECT_THAT(error_of([&] { comm.broadcast(foreign); }), names_both);
  });
}

TEST_P(Parts, AReduceScatterAndThenAGatherGiveEveryRankTheSum) {
  run([](Communicator& comm) {
    for (const int64_t count : kCounts) {
      const Tensor tensor = tensor_of(comm, values_of<float>(comm.rank(), count));
      comm.start_reduce_scatter(tensor);
      comm.finish_all_reduces();
      // Into another tensor, so that only the rank's own part can count.
      const Tensor gathered = Tensor::zeros(comm.stream(), {count});
      const FlatRange own = part_of_rank(count, comm.rank(), comm.size());
      own.of(gathered).copy_from(comm.stream(), own.of(tensor));
      comm.all_gather_parts(gathered);
      expect_sum(comm, read<float>(comm, gathered));
    }
  });
}

TEST_P(Parts, AGatherCarriesValuesOf16Bits) {
  run([](Communicator& comm) {
    constexpr int64_t kCount = 1031;
    std::vector<uint16_t> values(kCount, 0xffff), expected(kCount);
    std::iota(expected.begin(), expected.end(), 0);
    const FlatRange own = part_of_rank(kCount, comm.rank(), comm.size());
    std::copy_n(expected.begin() + own.first, own.count, values.begin() + own.first);
    const Tensor tensor = Tensor::empty(comm.stream(), {kCount}, DType::bf16);
    void* const address = static_cast<kernels::Out>(tensor).data;
    comm.stream().upload(address, values.data(), tensor.bytes());
    comm.all_gather_parts(tensor);
    comm.stream().download(values.data(), address, tensor.bytes());
    comm.wait();
    EXPECT_EQ(values, expected);
  });
}

std::vector<Arrangement> cpu_arrangements() {
  std::vector<Arrangement> all = {{Kind::more_cpus}};
  for (int count = 1; count <= 8; ++count) all.push_back({Kind::cpus, count});
  return all;
}

const auto kNames = ::testing::PrintToStringParamName();
INSTANTIATE_TEST_SUITE_P(Cpus, Conformance, ::testing::ValuesIn(cpu_arrangements()), kNames);
INSTANTIATE_TEST_SUITE_P(SharedGpu, Conformance, ::testing::Values(Arrangement{Kind::shared_gpu}), kNames);
INSTANTIATE_TEST_SUITE_P(CpuAndGpu, Conformance, ::testing::Values(Arrangement{Kind::cpu_and_gpu}), kNames);
INSTANTIATE_TEST_SUITE_P(NcclAlone, Conformance, ::testing::Values(Arrangement{Kind::own_gpus, 1}), kNames);
INSTANTIATE_TEST_SUITE_P(TwoGpus, Conformance, ::testing::Values(Arrangement{Kind::own_gpus, 2}), kNames);
INSTANTIATE_TEST_SUITE_P(FourGpus, Conformance, ::testing::Values(Arrangement{Kind::own_gpus, 4}), kNames);

INSTANTIATE_TEST_SUITE_P(Cpus, Parts, ::testing::ValuesIn(cpu_arrangements()), kNames);
INSTANTIATE_TEST_SUITE_P(CpuAndGpu, Parts, ::testing::Values(Arrangement{Kind::cpu_and_gpu}), kNames);
INSTANTIATE_TEST_SUITE_P(NcclAlone, Parts, ::testing::Values(Arrangement{Kind::own_gpus, 1}), kNames);
INSTANTIATE_TEST_SUITE_P(FourGpus, Parts, ::testing::Values(Arrangement{Kind::own_gpus, 4}), kNames);

}  // namespace
}  // namespace ds::test::conformance_test
