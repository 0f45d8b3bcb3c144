// Graphs, and what a capture forbids. Each bug has a correct twin.
#include <functional>
#include <optional>
#include <thread>

#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted::graphs_test {
namespace {

class Graphs : public SimulatorTest {
 protected:
  ~Graphs() override {
    for (cudaGraphExec_t executable : executables_) cudaGraphExecDestroy(executable);
  }

  cudaGraphExec_t captured(const std::function<void()>& work) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal);
    work();
    cudaStreamEndCapture(stream_, &graph);
    EXPECT_EQ(cudaGraphInstantiate(&executables_.emplace_back(), graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
    return executables_.back();
  }

  Floats after_launching(cudaGraphExec_t executable) const {
    cudaGraphLaunch(executable, stream_);
    return y_.read(stream_);
  }

  // `call` is a finding inside a capture, and harmless on either side of one.
  void expect_refused_in_a_capture(const std::function<void()>& call, const char* finding) {
    EXPECT_DEATH(captured(call), finding);
    call();
    cudaGraphExec_t copies = captured([&] { launch_copy(stream_, x_, y_); });
    call();
    EXPECT_EQ(after_launching(copies), ramp());
  }

  TestStream stream_;
  DeviceArray x_{stream_, ramp()}, y_;
  std::vector<cudaGraphExec_t> executables_;
};

TEST_F(Graphs, ACaptureRunsNothingAndEachLaunchReadsMemoryAnew) {
  const DeviceArray between;
  cudaGraphExec_t copies = captured([&] {
    launch_copy(stream_, x_, between);
    cudaMemcpyAsync(y_, between, y_.bytes(), cudaMemcpyDeviceToDevice, stream_);
  });
  EXPECT_TRUE(all_nan(y_.read(stream_)));
  const Counters before = counters();
  EXPECT_EQ(after_launching(copies), ramp());
  x_.write(stream_, ramp(kCount, 7));
  EXPECT_EQ(after_launching(copies), ramp(kCount, 7));
  EXPECT_EQ((counters() - before).graph_launches, 2);
  EXPECT_EQ((counters() - before).launches, 0);
}

TEST_F(Graphs, AGraphHoldsAStalePointer) {
  enum class Input { kept, freed, allocated_again };
  const auto run = [&](Input fate, bool in_a_struct) {
    std::optional<DeviceArray> input(std::in_place, stream_, ramp());
    cudaGraphExec_t copies = captured([&] {
      if (!in_a_struct) return launch_copy(stream_, *input, y_);
      launch(copy_through_struct, 1, kCount, 0, stream_, Pointers{*input, y_});
    });
    after_launching(copies);
    if (fate != Input::kept) input.reset();
    if (fate == Input::allocated_again) input.emplace(stream_, ramp());  // a driver may well give the same address
    return after_launching(copies);
  };
  for (const bool in_a_struct : {false, true}) {
    EXPECT_EQ(run(Input::kept, in_a_struct), ramp());
    for (const Input fate : {Input::freed, Input::allocated_again})
      EXPECT_DEATH(run(fate, in_a_struct), "copy.* in a graph .* freed");
  }
}

TEST_F(Graphs, AWaitInACapture) {
  expect_refused_in_a_capture([&] { stream_.wait(); }, "cudaStreamSynchronize is called by a thread that is capturing");
  expect_refused_in_a_capture([] { cudaDeviceSynchronize(); }, "cudaDeviceSynchronize is called by a thread");
}

TEST_F(Graphs, AnAllocationInACapture) {
  expect_refused_in_a_capture([] { const DeviceArray scratch; }, "cudaMalloc is called by a thread that is capturing");
  std::optional<DeviceArray> scratch(std::in_place);
  expect_refused_in_a_capture([&] { scratch.reset(); }, "cudaFree is called by a thread that is capturing");
}

TEST_F(Graphs, AnEventInACapture) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDefault);
  expect_refused_in_a_capture([&] { cudaEventRecord(event, stream_); }, "cudaEventRecord is called on a stream");
  cudaEventDestroy(event);
}

TEST_F(Graphs, AnUploadFromPageableMemoryInACapture) {
  const auto upload_from = [&](const float* host) {
    return captured([&] { cudaMemcpyAsync(y_, host, y_.bytes(), cudaMemcpyHostToDevice, stream_); });
  };
  const Floats values = ramp();
  EXPECT_DEATH(upload_from(values.data()), "cudaMemcpyAsync with pageable memory");
  float* pinned = nullptr;
  cudaMallocHost(reinterpret_cast<void**>(&pinned), y_.bytes());
  cudaGraphExec_t uploads = upload_from(pinned);
  std::copy(values.begin(), values.end(), pinned);  // it is read at the launch
  EXPECT_EQ(after_launching(uploads), values);
  cudaFreeHost(pinned);
}

TEST_F(Graphs, AnotherThreadWaitsForTheDevice) {
  const auto run = [&](int device_waited_for) {
    return after_launching(captured([&] {
      launch_copy(stream_, x_, y_);
      std::thread([&] {
        const TestStream own;
        const DeviceArray harmless(own, ramp());
        cudaSetDevice(device_waited_for);
        cudaDeviceSynchronize();
      }).join();
    }));
  };
  EXPECT_DEATH(run(0), "waits for device 0 while another thread captures");
  EXPECT_EQ(run(1), ramp());
}

}  // namespace
}  // namespace ds::sim::planted::graphs_test
