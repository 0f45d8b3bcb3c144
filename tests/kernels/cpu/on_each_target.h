// A fixture that runs a test once for each instruction set that this machine has.
#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "common/random.h"
#include "kernels/base/cpu/amx.h"
#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/instruction_set.h"
#include "kernels/base/cpu/product_kernel.h"

namespace ds::kernels::cpu {

class OnEachTarget : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { use_target(GetParam()); }
  void TearDown() override { use_target(0); }

  // 0 is the best one.
  static void use_target(int64_t target) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  }
};

// Calls work() once for each way that this target has to multiply in bf16 or int8.
template <class Work>
void with_each_unit(const Work& work) {
  const Amx before = amx_in_use();
  for (const Amx amx : {Amx::off, Amx::model, Amx::hardware}) {
    if (amx == Amx::hardware && !can_use_amx_hardware()) continue;
    use_amx(amx);
    for (const bool avoided : {false, true}) {
      if (avoided && amx != Amx::off) continue;
      avoid_byte_products(avoided);
      SCOPED_TRACE(std::string(product_kernel(Precision::bf16).unit) + ", " +
                   std::string(product_kernel(Precision::int8).unit));
      work();
    }
    avoid_byte_products(false);
  }
  use_amx(before);
}

#define DS_ON_EACH_TARGET(Suite)                                                                 \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& test) { return hwy::TargetName(test.param); })

inline CpuStream stream_with(int threads) { return {Device::cpu(), {.threads = threads, .reuse_memory = false}}; }

struct HostMatrix {
  HostMatrix(int64_t row_count, int64_t col_count, Random& random, double bound = 1)
      : rows(row_count), cols(col_count), values(rows * cols) {
    for (float& value : values) value = static_cast<float>(random.uniform(-bound, bound));
  }

  float at(int64_t row, int64_t col) const { return values[row * cols + col]; }
  In in() const { return {values.data(), DType::f32, rows, cols}; }
  Out out() { return {values.data(), DType::f32, rows, cols}; }

  int64_t rows, cols;
  std::vector<float> values;
};

inline bool same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0);
}

// Within `tolerance` of the largest expected magnitude.
inline ::testing::AssertionResult near(const std::vector<float>& found, const std::vector<float>& expected,
                                       float tolerance) {
  float scale = 0;
  for (const float value : expected) scale = std::max(scale, std::abs(value));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(found.at(i) - expected[i]) <= tolerance * scale) continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << found[i] << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

}  // namespace ds::kernels::cpu
