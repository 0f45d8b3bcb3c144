// Owners for what the simulator's own tests take from the CUDA runtime.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "tests/cuda_sim/planted/kernels.h"
#include "tests/cuda_sim/shim/device_calls.h"
#include "tests/cuda_sim/simulator.h"

namespace ds::sim::planted {

using Floats = std::vector<float>;

// first, first + 1, ...
inline Floats ramp(size_t count = kCount, float first = 1) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline bool all_nan(const Floats& values) {
  return std::all_of(values.begin(), values.end(), [](float value) { return std::isnan(value); });
}

// Restores the settings and the current device.
class SimulatorTest : public ::testing::Test {
 protected:
  ~SimulatorTest() override {
    settings() = before_;
    cudaSetDevice(0);
  }

 private:
  Settings before_ = settings();
};

// A stream of the current device.
class TestStream {
 public:
  TestStream() { cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking); }
  TestStream(const TestStream&) = delete;
  TestStream& operator=(const TestStream&) = delete;
  ~TestStream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }
  void wait() const { cudaStreamSynchronize(stream_); }

 private:
  cudaStream_t stream_ = nullptr;
};

// Memory of the current device.
class DeviceArray {
 public:
  explicit DeviceArray(size_t count = kCount) : count_(count) { cudaMalloc(reinterpret_cast<void**>(&data_), bytes()); }
  DeviceArray(const TestStream& stream, const Floats& values) : DeviceArray(values.size()) { write(stream, values); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  operator float*() const { return data_; }
  float* data() const { return data_; }
  size_t bytes() const { return count_ * sizeof(float); }

  // Both wait for the stream.
  void write(const TestStream& stream, const Floats& values) const {
    cudaMemcpyAsync(data_, values.data(), bytes(), cudaMemcpyHostToDevice, stream);
    stream.wait();
  }
  Floats read(const TestStream& stream) const {
    Floats values(count_);
    cudaMemcpyAsync(values.data(), data_, bytes(), cudaMemcpyDeviceToHost, stream);
    stream.wait();
    return values;
  }

 private:
  size_t count_;
  float* data_ = nullptr;
};

inline void launch_copy(const TestStream& stream, const float* x, float* y) {
  ASSERT_EQ(launch(copy, 1, kCount, 0, stream, x, y), cudaSuccess);
}

}  // namespace ds::sim::planted
