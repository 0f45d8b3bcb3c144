#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "kernels/base/stream.h"

namespace ds::test {

enum class BackEnd { cpu, cuda };
void PrintTo(BackEnd back_end, std::ostream* out);

// TEST_P(OnEachDevice, Name) runs as Name/cpu and Name/cuda. Where there is no GPU the second is skipped, or fails if
// $DSENGINE_REQUIRE_GPU is 1. The simulator runs these tests too, except those with "Large" in their name.
class OnEachDevice : public ::testing::TestWithParam<BackEnd> {
 protected:
  void SetUp() override;

  static Device device() { return GetParam() == BackEnd::cuda ? Device::cuda(0) : Device::cpu(); }
  // It reuses no memory, so that memory checkers see overruns.
  kernels::Stream& stream() const { return *stream_; }

 private:
  std::unique_ptr<kernels::Stream> stream_;
};

// For what only a GPU does. It runs as Name/cuda.
class OnEachGpu : public OnEachDevice {};

// Runs `body` with the stream set to cuDNN and then to steps, under a trace that says which.
void by_each_rnn_method(kernels::Stream& stream, const std::function<void()>& body);

// Turing lacks bf16.
bool has_precision(const kernels::Stream& stream, Precision precision);

}  // namespace ds::test
