// How every communicator fails: all ranks end, and the one at fault is named.
#include <future>

#include "tests/engine/comm/arrangements.h"
#include "tests/support/errors.h"

namespace ds::test::faults_test {
namespace {

using Kind = Arrangement::Kind;
using Body = std::function<void(Communicator&)>;

void sum(Communicator& comm, int64_t count = 8, DType type = DType::f32) {
  comm.all_reduce(Tensor::zeros(comm.stream(), {count}, type));
}

class Faults : public InEachArrangement {
 protected:
  // After a good step, the last rank does `odd` while the others do `usual`, which none of them may get through.
  template <class Thrown = Error>
  std::string failure_when(const Body& odd, const Body& usual = step) const {
    return error_of<Thrown>([&] {
      run([&](Communicator& comm) {
        step(comm);
        if (comm.rank() == comm.size() - 1) return odd(comm);
        usual(comm);
        ADD_FAILURE() << "rank " << comm.rank() << " carried on";
      });
    });
  }

  static void step(Communicator& comm) {
    sum(comm);
    comm.wait();
  }
};

TEST_P(Faults, AThrowingRankIsNamed) {
  EXPECT_THAT(failure_when([](Communicator&) { fail("the disk is full"); }), Mentions(last_rank(), "the disk is full"));
}

TEST_P(Faults, AUsageErrorStaysOne) {
  const auto gather = [](Communicator& comm) { comm.all_gather("x"); };
  EXPECT_THAT(failure_when<UsageError>([](Communicator&) { fail<UsageError>("no such option"); }, gather),
              Mentions(last_rank(), "no such option"));
}

TEST_P(Faults, AnErrorOfAllRanksIsPassedOnAndReportedOnce) {
  try {
    run([](Communicator& comm) {
      step(comm);
      fail<UsageError>("the manifest is empty");
    });
    FAIL() << "nothing was thrown";
  } catch (const UsageError& error) {
    EXPECT_STREQ(error.what(), "the manifest is empty");
    EXPECT_EQ(is_echo(error), cluster().process() != 0);
  }
}

TEST_P(Faults, ARankThatReturnsEarlyIsNamed) {
  EXPECT_THAT(failure_when([](Communicator&) {}), Mentions(last_rank(), "has finished its work", "calls all_reduce"));
}

TEST_P(Faults, MismatchedCallsAreNamed) {
  const auto then_wait = [](const Body& call) {
    return [call](Communicator& comm) {
      call(comm);
      comm.wait();
      ADD_FAILURE() << "the odd rank carried on";
    };
  };
  const auto differs = [&](const char* call) { return Mentions("out of step", last_rank(), "on 8 f32 values", call); };
  EXPECT_THAT(failure_when(then_wait([](Communicator& comm) { sum(comm, 9); })), differs("on 9 f32 values"));
  // The same number of bytes.
  EXPECT_THAT(failure_when(then_wait([](Communicator& comm) { sum(comm, 4, DType::f64); })), differs("4 f64 values"));
  EXPECT_THAT(failure_when(then_wait([](Communicator& comm) { comm.all_gather(""); })), differs("calls all_gather"));
}

TEST_P(Faults, AStalledRankIsNamedAndReportedStuck) {
  std::promise<std::string> reported;
  const std::shared_future<std::string> report = reported.get_future();
  options.timeout_seconds = 1;
  options.on_stuck = [&](const std::string& failure) { reported.set_value(failure); };
  const auto names_it = Mentions(last_rank(), "stalled", "1 s", "--rank-timeout");
  // The others block in the driver, where only an abort can reach them.
  const auto block = [](Communicator& comm) {
    sum(comm);
    comm.stream().wait();
    comm.wait();
  };
  EXPECT_THAT(failure_when([&](Communicator&) { EXPECT_THAT(report.get(), names_it); }, block), names_it);
}

const auto kNames = ::testing::PrintToStringParamName();
INSTANTIATE_TEST_SUITE_P(Cpus, Faults, ::testing::Values(Arrangement{Kind::cpus, 2}, Arrangement{Kind::cpus, 8}),
                         kNames);
INSTANTIATE_TEST_SUITE_P(SharedGpu, Faults, ::testing::Values(Arrangement{Kind::shared_gpu}), kNames);
INSTANTIATE_TEST_SUITE_P(FourGpus, Faults, ::testing::Values(Arrangement{Kind::own_gpus, 4}), kNames);

using OnlyRank = InEachArrangement;

TEST_P(OnlyRank, PassesOnItsErrorWithACollectiveInFlight) {
  const auto body = [](Communicator& comm) {
    comm.start_all_reduce(Tensor::zeros(comm.stream(), {1 << 16}));
    throw std::out_of_range("as it is");
  };
  EXPECT_EQ(error_of<std::out_of_range>([&] { run(body); }), "as it is");
}

INSTANTIATE_TEST_SUITE_P(Solo, OnlyRank, ::testing::Values(Arrangement{Kind::cpus, 1}), kNames);
INSTANTIATE_TEST_SUITE_P(NcclAlone, OnlyRank, ::testing::Values(Arrangement{Kind::own_gpus, 1}), kNames);

TEST(Ranks, ADeviceThatCannotBeOpenedIsNamed) {
  const RankOptions options{.devices = {Device::cpu(), Device::cuda(99)}};
  EXPECT_THAT(error_of([&] { run_ranks(*join_cluster(), options, [](Communicator&) { ADD_FAILURE() << "it ran"; }); }),
              Mentions("rank 1 (cuda:99)"));
}

}  // namespace
}  // namespace ds::test::faults_test
