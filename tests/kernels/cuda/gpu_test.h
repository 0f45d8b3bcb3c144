// A fixture for tests that work below tensors, on the CUDA back end's own pieces.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <limits>
#include <string_view>
#include <vector>

#include "common/random.h"
#include "kernels/base/cuda/stream.h"
#include "kernels/base/view.h"

namespace ds::test {

using Floats = std::vector<float>;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// A matrix on the GPU that passes for any kind of kernel argument.
struct GpuMatrix {
  float* data = nullptr;
  int64_t rows = 0, cols = 0;

  template <class Void>
  operator kernels::View<Void>() const {
    return {data, DType::f32, rows, cols};
  }
};

class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const kernels::GpuSurvey gpus = kernels::survey_cuda_devices();
    const char* required = std::getenv("DSENGINE_REQUIRE_GPU");
    if (required != nullptr && std::string_view(required) == "1") {
      ASSERT_GT(gpus.count, 0) << gpus.why_none;
    }
    if (gpus.count == 0) GTEST_SKIP() << "no GPU: " << gpus.why_none;
    stream_ = std::make_unique<kernels::CudaStream>(Device::cuda(gpus.count - 1),
                                                    kernels::StreamOptions{.reuse_memory = false});
  }

  kernels::CudaStream& stream() { return *stream_; }

  // It lasts as long as the test, and like a parameter in a flat buffer it is aligned to 4 bytes only.
  GpuMatrix put(const Floats& values, int64_t rows) {
    const auto size = static_cast<int64_t>(values.size());
    float* data = buffers_.emplace_back(stream().allocate_array<float>(size + 1)).as<float>() + 1;
    stream().upload(data, values.data(), size * sizeof(float));
    return {data, rows, size / rows};
  }

  GpuMatrix filled(int64_t rows, int64_t cols, float value) { return put(Floats(rows * cols, value), rows); }

  GpuMatrix random(int64_t rows, int64_t cols, double limit = 1) {
    Floats values(rows * cols);
    for (float& value : values) value = static_cast<float>(random_.uniform(-limit, limit));
    return put(values, rows);
  }

  int32_t between(int32_t low, int32_t high) { return low + static_cast<int32_t>(random_.below(high - low + 1)); }

  Floats get(const GpuMatrix& matrix) {
    Floats values(matrix.rows * matrix.cols);
    stream().download(values.data(), matrix.data, values.size() * sizeof(float));
    stream().wait();
    return values;
  }

 private:
  std::unique_ptr<kernels::CudaStream> stream_;
  std::deque<kernels::Buffer> buffers_;
  Random random_{RandomKey(7)};
};

// Whether each result is within `tolerance` of the expected one, as a share of its largest value.
inline ::testing::AssertionResult agree(const std::vector<Floats>& found, const std::vector<Floats>& expected,
                                        float tolerance) {
  for (size_t r = 0; r < expected.size(); ++r) {
    float scale = 0;
    for (const float value : expected[r]) scale = std::max(scale, std::abs(value));
    for (size_t i = 0; i < expected[r].size(); ++i) {
      if (std::abs(found.at(r).at(i) - expected[r][i]) <= tolerance * scale) continue;
      return ::testing::AssertionFailure() << "element " << i << " of result " << r << " is " << found[r][i] << ", not "
                                           << expected[r][i] << " (the largest is " << scale << ")";
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace ds::test
