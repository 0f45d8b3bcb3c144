// What the back end assumes of cuBLAS in 16 bits. All factors are small whole numbers, so a sum in f32 is exact in any
// order, and a result must be that sum rounded once.
// No GPU has run these yet.
#include "kernels/base/cpu/convert.h"
#include "kernels/base/cuda/gemm_call.h"
#include "kernels/base/cuda/libraries.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace ds::test::narrow_products_test {
namespace {

using namespace kernels;
using namespace kernels::cuda;

// Row i of the result is the product of `b`'s rows with the `depth` values of `a` from i * step on, added to `sums`.
Floats plus_products(Floats sums, const Floats& a, int64_t step, const Floats& b, int64_t depth) {
  const int64_t cols = std::ssize(b) / depth;
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    const float *row = &a.at(at / cols * step), *col = &b.at(at % cols * depth);
    for (int64_t k = 0; k < depth; ++k) sums[at] += row[k] * col[k];
  }
  return sums;
}

class NarrowContract : public GpuTest {
 protected:
  template <class Body>
  void in_each_precision(const Body& body) {
    for (const Precision each : {Precision::bf16, Precision::fp16}) {
      if (each == Precision::bf16 && !stream().has_fast_bf16()) continue;
      SCOPED_TRACE(name_of(each));
      precision = each;
      body();
    }
  }

  DType type() const { return weight_type(precision); }

  Floats integers(int64_t count, int32_t low, int32_t high) {
    Floats values(count);
    for (float& value : values) value = static_cast<float>(between(low, high));
    return values;
  }

  Out put_narrow(const Floats& values, int64_t rows) {
    const Buffer& buffer = narrow_buffers_.emplace_back(stream().upload_array<uint16_t>(narrowed(values)));
    return {buffer.data(), type(), rows, std::ssize(values) / rows};
  }

  Matrix factor(const Floats& values, int64_t rows) {
    const Out view = put_narrow(values, rows);
    return {.data = view.data, .rows = rows, .cols = view.cols, .dtype = type()};
  }

  ::testing::AssertionResult holds_rounded(const Out& found, const Floats& exact) {
    std::vector<uint16_t> bits(exact.size());
    stream().download(bits.data(), found.data, bits.size() * sizeof(uint16_t));
    stream().wait();
    return agree({widened(bits)}, {widened(narrowed(exact))}, 0);
  }

  Precision precision = Precision::fp16;

 private:
  std::vector<uint16_t> narrowed(const Floats& values) const {
    std::vector<uint16_t> bits(values.size());
    cpu::narrow(values.data(), std::ssize(values), type(), bits.data());
    return bits;
  }

  Floats widened(const std::vector<uint16_t>& bits) const {
    Floats values(bits.size());
    cpu::widen(bits.data(), type(), 1, std::ssize(bits), values.data());
    return values;
  }

  std::deque<Buffer> narrow_buffers_;
};

TEST_F(NarrowContract, AResultOf16BitsIsSetWithoutBeingReadOrIsAddedTo) {
  in_each_precision([&] {
    constexpr int64_t kRows = 129, kCols = 72, kDepth = 1024;
    const Floats a = integers(kRows * kDepth, 0, 3), b = integers(kCols * kDepth, 0, 3);
    const Floats before = integers(kRows * kCols, -99, 99);
    const Out set = put_narrow(Floats(before.size(), kNan), kRows), added = put_narrow(before, kRows);
    set_product(stream(), precision, factor(a, kRows), factor(b, kCols).t(), set);
    add_product(stream(), precision, factor(a, kRows), factor(b, kCols).t(), added);
    EXPECT_TRUE(holds_rounded(set, plus_products(Floats(before.size()), a, kDepth, b, kDepth)));
    EXPECT_TRUE(holds_rounded(added, plus_products(before, a, kDepth, b, kDepth)));
  });
}

// cuBLAS splits so deep a sum among blocks. Its parts are too large for 16 bits, and all but cancel.
TEST_F(NarrowContract, TheLongSumsOfASmallResultStayInF32) {
  in_each_precision([&] {
    constexpr int64_t kRows = 16, kCols = 24, kDepth = 65536;
    Floats a = integers(kRows * kDepth, 0, 7);
    for (int64_t at = 0; at < std::ssize(a); ++at) a[at] *= at % kDepth < kDepth / 2 ? 1 : -1;
    const Floats b = integers(kCols * kDepth, 0, 3);
    const Floats exact = plus_products(Floats(kRows * kCols), a, kDepth, b, kDepth);
    const Out narrow = put_narrow(Floats(exact.size(), kNan), kRows);
    const GpuMatrix wide = filled(kRows, kCols, kNan);
    set_product(stream(), precision, factor(a, kRows), factor(b, kCols).t(), narrow);
    set_product(stream(), precision, factor(a, kRows), factor(b, kCols).t(), wide.data);
    EXPECT_TRUE(holds_rounded(narrow, exact));
    EXPECT_TRUE(agree({get(wide)}, {exact}, 0));
  });
}

TEST_F(NarrowContract, CublasLtTakesACublasHandleAndAddsItsBiasBeforeItRounds) {
  in_each_precision([&] {
    constexpr int64_t kCols = 264, kDepth = 1024;
    for (const int64_t rows : {2, 65, 500}) {
      const Floats a = integers(rows * kDepth, 0, 3), b = integers(kCols * kDepth, 0, 3);
      const Floats bias = integers(kCols, -99, 99);
      Floats biases;
      for (int64_t row = 0; row < rows; ++row) biases.insert(biases.end(), bias.begin(), bias.end());
      const Out c = put_narrow(Floats(biases.size(), kNan), rows);
      ASSERT_TRUE(
          set_product_with_bias(stream(), precision, factor(a, rows), factor(b, kCols).t(), factor(bias, 1), c));
      EXPECT_TRUE(holds_rounded(c, plus_products(biases, a, kDepth, b, kDepth))) << rows << " rows";
    }
  });
}

// A convolution over frames whose channels come last. Batch i holds the windows i, i + p, i + 2p and so on, which do
// not overlap each other, but do overlap those of the other batches. It writes the same rows of the result.
TEST_F(NarrowContract, TheBatchesOfAProductMayOverlapInTheirInputAndInterleaveInTheirResult) {
  struct Convolution {
    int channels, outputs, kernel, stride, rows_of_batch;
  };
  in_each_precision([&] {
    for (const Convolution c : {Convolution{512, 512, 3, 2, 65}, Convolution{48, 48, 128, 1, 3},
                                Convolution{8, 16, 5, 2, 1}, Convolution{64, 40, 2, 2, 129}}) {
      const int batches = (c.kernel + c.stride - 1) / c.stride, depth = c.kernel * c.channels;
      const int step = c.stride * c.channels;
      const int64_t rows = int64_t{batches} * c.rows_of_batch;
      const Floats x = integers((rows + batches) * step, -2, 2), filter = integers(int64_t{c.outputs} * depth, -2, 2);
      const Out y = put_narrow(Floats(rows * c.outputs, kNan), rows);
      const float alpha = 1, beta = 0;
      const cudaDataType data = blas_type(type());
      DS_CUBLAS(cublasGemmStridedBatchedEx, cublas_handle(stream()), CUBLAS_OP_T, CUBLAS_OP_N, c.outputs,
                c.rows_of_batch, depth, &alpha, factor(filter, 1).data, data, depth, 0, factor(x, 1).data, data,
                batches * step, step, &beta, y.data, data, batches * c.outputs, c.outputs, batches, CUBLAS_COMPUTE_32F,
                CUBLAS_GEMM_DEFAULT);
      EXPECT_TRUE(holds_rounded(y, plus_products(Floats(rows * c.outputs), x, step, filter, depth)))
          << c.kernel << " taps";
    }
  });
}

}  // namespace
}  // namespace ds::test::narrow_products_test
