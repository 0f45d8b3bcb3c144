// Where mma and ldmatrix keep a matrix's values among a warp's lanes: the table in ptx.h, which the simulator follows.
// No GPU has run these yet.
#include <array>
#include <numeric>

#include "kernels/base/cuda/floats.cuh"
#include "kernels/base/cuda/ptx.h"
#include "kernels/base/cuda/reduce.cuh"
#include "tests/kernels/cuda/gpu_test.h"

namespace ds::test::fragments_test {
namespace {

using namespace kernels::cuda;

constexpr int kSide = 16;

// c = a b, for row-major squares.
template <DType kType>
__global__ void multiply_by_the_table(const float* a, const float* b, float* c) {
  if constexpr (kCompiledForAmpere) {
    const int g = lane() / 4, t = lane() % 4;
    uint32_t left[4], right[1][4];
    for (int r = 0; r < 4; ++r) {
      const float* in_a = a + (g + 8 * (r % 2)) * kSide + 2 * t + 8 * (r / 2);
      const float* in_b = b + (2 * t + 8 * (r % 2)) * kSide + g + 8 * (r / 2);
      left[r] = round_pair<kType>(in_a[0], in_a[1]);
      right[0][r] = round_pair<kType>(in_b[0], in_b[kSide]);
    }
    float sums[2][4] = {};
    multiply_add<kType>(sums, left, right);
    for (int n = 0; n < 2; ++n) {
      for (int r = 0; r < 4; ++r) c[(g + 8 * (r / 2)) * kSide + 8 * n + 2 * t + r % 2] = sums[n][r];
    }
  }
}

// Takes four matrices of 8 x 8 through cp.async and ldmatrix, and puts each value where the table says that it was. The
// last row is not fetched.
template <bool kTransposed>
__global__ void load_by_the_table(const uint16_t* from, float* to) {
  if constexpr (kCompiledForAmpere) {
    uint16_t* own_row = dynamic_shared<uint16_t>() + 8 * lane();
    copy_async(own_row, from + 8 * lane(), lane() + 1 < kWarp);
    commit_copies();
    wait_for_copies();
    __syncwarp();
    uint32_t loaded[1][4];
    load_matrices<kTransposed>(loaded, own_row, 0);
    for (int r = 0; r < 4; ++r) {
      for (int h = 0; h < 2; ++h) {
        const int g = lane() / 4, pair = lane() % 4 * 2 + h;
        to[64 * r + (kTransposed ? 8 * pair + g : 8 * g + pair)] = static_cast<float>(loaded[0][r] >> 16 * h & 0xFFFF);
      }
    }
  }
}

class FragmentContract : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    cudaFuncAttributes attributes{};
    DS_CUDA(cudaFuncGetAttributes, &attributes, reinterpret_cast<const void*>(load_by_the_table<true>));
    if (attributes.ptxVersion < 80) GTEST_SKIP() << "this GPU runs the code for Turing";
  }
};

TEST_F(FragmentContract, MmaKeepsItsOperandsAndSumsAsTheTableSays) {
  Floats a(kSide * kSide), b(a.size()), exact(a.size());
  for (Floats* values : {&a, &b}) {
    for (float& value : *values) value = static_cast<float>(between(-99, 99));
  }
  for (int i = 0; i < kSide * kSide; ++i) {
    for (int k = 0; k < kSide; ++k) exact[i] += a[i / kSide * kSide + k] * b[k * kSide + i % kSide];
  }
  for (const auto kernel : {multiply_by_the_table<DType::bf16>, multiply_by_the_table<DType::f16>}) {
    const GpuMatrix c = filled(kSide, kSide, kNan);
    launch(stream(), kernel, {1, kWarp}, put(a, kSide).data, put(b, kSide).data, c.data);
    EXPECT_EQ(get(c), exact);
  }
}

TEST_F(FragmentContract, LdmatrixDealsOutRowsAsTheTableSaysAndAnAbsentCopyGivesZeros) {
  std::array<uint16_t, 8 * kWarp> values{};
  std::iota(values.begin(), values.end(), 1);
  Floats expected(values.begin(), values.end() - 8);
  expected.resize(values.size());
  const kernels::Buffer from = stream().upload_array<uint16_t>(values);
  for (const auto kernel : {load_by_the_table<false>, load_by_the_table<true>}) {
    const GpuMatrix to = filled(kWarp, 8, kNan);
    launch(stream(), kernel, {1, kWarp, sizeof values}, from.as<uint16_t>(), to.data);
    EXPECT_EQ(get(to), expected);
  }
}

}  // namespace
}  // namespace ds::test::fragments_test
