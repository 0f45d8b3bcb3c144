#include "tests/support/device/on_each_device.h"

#include "common/error.h"

#include <cstdlib>
#include <string_view>

namespace ds::test {

void PrintTo(BackEnd back_end, std::ostream* out) { *out << (back_end == BackEnd::cuda ? "cuda" : "cpu"); }

void OnEachDevice::SetUp() {
  if (device().is_cuda()) {
    if (const kernels::GpuSurvey gpus = kernels::survey_gpus(); gpus.count == 0) {
      const char* required = std::getenv("DSENGINE_REQUIRE_GPU");
      if (required != nullptr && std::string_view(required) == "1") FAIL() << "no GPU: " << gpus.why_none;
      GTEST_SKIP() << "no GPU: " << gpus.why_none;
    }
  }
  stream_ = kernels::open_stream(device(), {.reuse_memory = false});
}

void by_each_rnn_method(kernels::Stream& stream, const std::function<void()>& body) {
  for (const auto method : {kernels::RnnMethod::cudnn, kernels::RnnMethod::steps}) {
    SCOPED_TRACE(name_of(method));
    stream.use_rnn_method(method);
    body();
  }
}

bool has_precision(const kernels::Stream& stream, Precision precision) try {
  stream.require(precision);
  return true;
} catch (const UsageError&) {
  return false;
}

INSTANTIATE_TEST_SUITE_P(, OnEachGpu, ::testing::Values(BackEnd::cuda), ::testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OnEachGpu);
INSTANTIATE_TEST_SUITE_P(, OnEachDevice, ::testing::Values(BackEnd::cpu, BackEnd::cuda),
                         ::testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OnEachDevice);  // the library's tests use only the specimens

}  // namespace ds::test
