// Missing waits. Each gives a wrong result under at least one policy, and its correct twin under neither.
#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted::streams_test {
namespace {

class Streams : public SimulatorTest {
 protected:
  Streams() {
    cudaEventCreateWithFlags(&event_, cudaEventDisableTiming);
    cudaMallocHost(reinterpret_cast<void**>(&pinned_), x_.bytes());
  }
  ~Streams() override {
    cudaDeviceSynchronize();
    cudaFreeHost(pinned_);
    cudaEventDestroy(event_);
  }

  // `scenario(planted)` must give ramp() unless its bug is planted.
  template <class Scenario>
  void expect_caught_under(StreamPolicy policy, const Scenario& scenario) {
    const auto run = [&](StreamPolicy under, bool planted) {
      cudaDeviceSynchronize();
      x_.write(first_, ramp());
      y_.write(first_, Floats(kCount, 0));
      fill_pinned(Floats(kCount, 0));
      settings().policy = under;
      return scenario(planted);
    };
    EXPECT_NE(run(policy, true), ramp());
    EXPECT_EQ(run(StreamPolicy::awaited_only, false), ramp());
    EXPECT_EQ(run(StreamPolicy::others_first, false), ramp());
  }

  void fill_pinned(const Floats& values) { std::copy(values.begin(), values.end(), pinned_); }
  Floats pinned() const { return {pinned_, pinned_ + kCount}; }

  TestStream first_, second_;
  DeviceArray x_, y_;
  cudaEvent_t event_ = nullptr;
  float* pinned_ = nullptr;
};

TEST_F(Streams, TheHostReadsBeforeWaiting) {
  expect_caught_under(StreamPolicy::awaited_only, [&](bool planted) {
    cudaMemcpyAsync(pinned_, x_, x_.bytes(), cudaMemcpyDeviceToHost, first_);
    if (!planted) first_.wait();
    return pinned();
  });
}

TEST_F(Streams, AStreamReadsBeforeAnotherHasWritten) {
  expect_caught_under(StreamPolicy::awaited_only, [&](bool planted) {
    launch_copy(first_, x_, y_);
    cudaEventRecord(event_, first_);
    if (!planted) cudaStreamWaitEvent(second_, event_);
    return y_.read(second_);
  });
}

TEST_F(Streams, AWaitTakesWhatTheEventHeldWhenItWasCalled) {
  expect_caught_under(StreamPolicy::awaited_only, [&](bool planted) {
    launch_copy(first_, x_, y_);
    if (!planted) cudaEventRecord(event_, first_);
    cudaStreamWaitEvent(second_, event_);
    cudaEventRecord(event_, first_);
    return y_.read(second_);
  });
}

TEST_F(Streams, AStreamOverwritesWhatAnotherHasYetToRead) {
  expect_caught_under(StreamPolicy::others_first, [&](bool planted) {
    launch_copy(first_, x_, y_);
    cudaEventRecord(event_, first_);
    if (!planted) cudaStreamWaitEvent(second_, event_);
    cudaMemsetAsync(x_, 0, x_.bytes(), second_);
    return y_.read(first_);
  });
}

TEST_F(Streams, APinnedBufferIsRefilledTooEarly) {
  expect_caught_under(StreamPolicy::awaited_only, [&](bool planted) {
    fill_pinned(ramp());
    cudaMemcpyAsync(y_, pinned_, y_.bytes(), cudaMemcpyHostToDevice, first_);
    cudaEventRecord(event_, first_);
    if (!planted) cudaEventSynchronize(event_);
    fill_pinned(ramp(kCount, 100));
    return y_.read(first_);
  });
}

TEST_F(Streams, AnEventIsAskedOnceInsteadOfPolled) {
  expect_caught_under(StreamPolicy::others_first, [&](bool planted) {
    cudaMemcpyAsync(pinned_, x_, x_.bytes(), cudaMemcpyDeviceToHost, first_);
    cudaEventRecord(event_, first_);
    while (cudaEventQuery(event_) == cudaErrorNotReady && !planted) continue;
    return pinned();
  });
}

TEST_F(Streams, FreeingIsNoWait) {
  expect_caught_under(StreamPolicy::awaited_only, [&](bool planted) {
    cudaMemcpyAsync(pinned_, x_, x_.bytes(), cudaMemcpyDeviceToHost, first_);
    { const DeviceArray freed; }
    if (!planted) cudaDeviceSynchronize();
    return pinned();
  });
}

TEST_F(Streams, APinnedBufferIsFreedTooEarly) {
  const auto free_early = [&] {
    cudaMemcpyAsync(y_, pinned_, y_.bytes(), cudaMemcpyHostToDevice, first_);
    cudaFreeHost(pinned_);
    first_.wait();
  };
  EXPECT_DEATH(free_early(), "pinned memory was freed before the copy");
}

TEST_F(Streams, TheDefaultStreamIsRefused) { EXPECT_DEATH(cudaMemsetAsync(x_, 0, 4, nullptr), "the default stream"); }

TEST_F(Streams, AnEventIsRecordedOnItsOwnDeviceAndAwaitedOnAny) {
  launch_copy(first_, x_, y_);
  cudaEventRecord(event_, first_);
  cudaSetDevice(1);
  const TestStream other;
  EXPECT_DEATH(cudaEventRecord(event_, other), "an event of device 0 is recorded on a stream of device 1");
  cudaStreamWaitEvent(other, event_);
  other.wait();
  EXPECT_EQ(cudaStreamQuery(first_), cudaSuccess);
  cudaSetDevice(0);
}

TEST_F(Streams, CountersSeeWhatAStepShouldAvoid) {
  const Counters before = counters();
  const DeviceArray z;
  launch_copy(first_, x_, z);
  launch_copy(first_, z, y_);
  cudaMemcpyAsync(pinned_, y_, y_.bytes(), cudaMemcpyDeviceToHost, first_);
  cudaEventRecord(event_, first_);
  y_.read(first_);
  cudaEventSynchronize(event_);
  const Counters made = counters() - before;
  EXPECT_EQ(made.launches, 2);
  EXPECT_EQ(made.device_allocations, 1);
  EXPECT_EQ(made.pinned_allocations, 0);
  EXPECT_EQ(made.pageable_copies, 1);
  EXPECT_EQ(made.host_waits, 1);
}

}  // namespace
}  // namespace ds::sim::planted::streams_test
