#include "kernels/base/cpu/gemm.h"

#include "tests/kernels/cpu/on_each_target.h"

namespace ds::kernels::cpu::gemm_test {
namespace {

using Gemm = OnEachTarget;
DS_ON_EACH_TARGET(Gemm);

struct Sizes {
  int64_t rows, depth, cols;
};

// Every strip height, and sizes on both sides of a panel, a block and a slab.
std::vector<Sizes> awkward_sizes() {
  std::vector<Sizes> sizes = {{0, 3, 5},     {3, 0, 5},    {3, 5, 0},    {1, 1, 1},     {2, 257, 15},
                              {25, 256, 32}, {7, 13, 257}, {530, 5, 17}, {5, 1600, 33}, {37, 300, 290}};
  for (int64_t rows = 1; rows <= 13; ++rows) sizes.push_back({rows, 9, 179});
  return sizes;
}

template <class Left>
std::vector<float> plus_product(HostMatrix c, const Left& left, const HostMatrix& b) {
  for (int64_t r = 0; r < c.rows; ++r) {
    for (int64_t n = 0; n < c.cols; ++n) {
      double sum = c.at(r, n);
      for (int64_t k = 0; k < b.rows; ++k) sum += static_cast<double>(left(r, k)) * b.at(k, n);
      c.values[r * c.cols + n] = static_cast<float>(sum);
    }
  }
  return c.values;
}

TEST_P(Gemm, ProductMatchesDoublePrecision) {
  CpuStream stream = stream_with(3);
  Random random(RandomKey(1));
  for (const Sizes size : awkward_sizes()) {
    const HostMatrix a(size.rows, size.depth, random), b(size.depth, size.cols, random);
    HostMatrix c(size.rows, size.cols, random);
    const auto expected = plus_product(
        c, [&](int64_t r, int64_t k) { return a.at(r, k); }, b);
    multiply(stream, matrix_of(a.in()), b.in(), Order::as_is, Precision::fp32, Addend::of(matrix_of(c.in())),
             matrix_of(c.out()));
    EXPECT_TRUE(near(c.values, expected, 2e-6F)) << size.rows << " x " << size.depth << " x " << size.cols;
  }
}

TEST_P(Gemm, TransposedProductMatchesDoublePrecision) {
  CpuStream stream = stream_with(3);
  Random random(RandomKey(2));
  for (const Sizes size : awkward_sizes()) {
    const HostMatrix a(size.depth, size.rows, random), b(size.depth, size.cols, random);
    HostMatrix c(size.rows, size.cols, random);
    const auto expected = plus_product(
        c, [&](int64_t r, int64_t k) { return a.at(k, r); }, b);
    add_transposed_product(stream, matrix_of(a.in()), matrix_of(b.in()), matrix_of(c.out()));
    EXPECT_TRUE(near(c.values, expected, 2e-6F)) << size.rows << " x " << size.depth << " x " << size.cols;
  }
}

TEST_P(Gemm, PackingATransposeEqualsTransposingFirst) {
  Random random(RandomKey(3));
  for (const Sizes size : awkward_sizes()) {
    const HostMatrix b(size.depth, size.cols, random);
    HostMatrix transpose(size.cols, size.depth, random);
    for (int64_t k = 0; k < b.rows; ++k) {
      for (int64_t n = 0; n < b.cols; ++n) transpose.values[n * b.rows + k] = b.at(k, n);
    }
    std::vector<float> plain(Packed::size(b.rows, b.cols), 1), turned(plain.size(), 2);
    pack(matrix_of(b.in()), Order::as_is, Packed(plain.data(), b.rows, b.cols));
    pack(matrix_of(transpose.in()), Order::transposed, Packed(turned.data(), b.rows, b.cols));
    EXPECT_TRUE(same_bits(plain, turned)) << b.rows << " x " << b.cols;
  }
}

TEST_P(Gemm, ARowsBitsDependOnNeitherOtherRowsNorThreads) {
  Random random(RandomKey(4));
  const HostMatrix a(41, 300, random), b(300, 275, random), bias(1, 275, random);
  const auto last_row = [&](int64_t rows, int threads) {
    CpuStream stream = stream_with(threads);
    HostMatrix c(rows, b.cols, random);
    multiply(stream, matrix_of(a.in()).row_range({a.rows - rows, a.rows}), b.in(), Order::as_is, Precision::fp32,
             Addend::bias(bias.values.data()), matrix_of(c.out()));
    return std::vector<float>(c.values.end() - b.cols, c.values.end());
  };
  const std::vector<float> alone = last_row(1, 1);
  for (const int rows : {2, 3, 4, 7, 12, 41}) EXPECT_TRUE(same_bits(last_row(rows, 1 + rows % 4), alone)) << rows;
}

}  // namespace
}  // namespace ds::kernels::cpu::gemm_test
