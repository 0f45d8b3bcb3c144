// Relative attention's backward pass on tensor cores, with too little memory for all of a batch's scores.
#include <bit>

#include "kernels/attention/cuda_tensor_cores.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace ds::test::attention_rounds_test {
namespace {

using namespace kernels;

constexpr int32_t kHeads = 2, kWidth = 64, kCols = kHeads * kWidth;

class CudaAttentionRounds : public GpuTest {
 protected:
  // In bf16.
  template <class Void>
  Heads<Void> random_heads(int64_t rows) {
    std::vector<uint16_t> bits(rows * kCols);
    for (uint16_t& value : bits) value = std::bit_cast<uint32_t>(static_cast<float>(between(-128, 128)) / 128) >> 16;
    return {memory_.emplace_back(stream().upload_array<uint16_t>(bits)).data(), kCols, kWidth, DType::bf16};
  }

  Floats read(const Heads<void>& x, int64_t rows) {
    std::vector<uint16_t> bits(rows * kCols);
    stream().download(bits.data(), x.data, bits.size() * sizeof(uint16_t));
    stream().wait();
    Floats values(bits.size());
    std::ranges::transform(bits, values.begin(), [](uint32_t value) { return std::bit_cast<float>(value << 16); });
    return values;
  }

 private:
  std::deque<Buffer> memory_;
};

TEST_F(CudaAttentionRounds, GiveTheGradientsOfASingleRound) {
  const Layout layout({70, 0, 130, 3, 66});
  const int64_t rows = layout.total(), distances = 2 * layout.longest() - 1;
  const auto in = [&] { return random_heads<const void>(rows); };
  const auto out = [&] { return random_heads<void>(rows); };
  const StoredOperands operands{
      kHeads, in(), in(), in(), {in(), random_heads<const void>(distances), layout.longest() - 1}};
  const AttentionForward forward{operands, {layout, layout}, out(), filled(kHeads, rows, kNan)};
  if (!cuda::tensor_cores::can_run(stream(), forward)) GTEST_SKIP() << "this GPU takes the plain kernels";
  run(stream(), forward);
  const Heads<const void> y{forward.y.data, kCols, kWidth, DType::bf16}, dy = in();

  const auto gradients = [&](int64_t most_scores) {
    const GpuMatrix dr = filled(distances, kCols, 0);
    const AttentionBackward a{operands, forward.pattern, forward.log_sums, y, dy, out(), out(), out(), out(), dr};
    cuda::tensor_cores::relative_backward(stream(), a, most_scores * kHeads * 4);
    return std::vector{read(a.dq, rows), read(a.dk, rows), read(a.dv, rows), read(a.dp, rows), get(dr)};
  };
  const std::vector<Floats> at_once = gradients(1'000'000);
  EXPECT_TRUE(agree(gradients(0), at_once, 0x1p-7F)) << "with a round for each tile";
  EXPECT_TRUE(agree(gradients(64 * 2 * 160), at_once, 0x1p-7F))
      << "with a round that ends one sequence and begins another";
}

}  // namespace
}  // namespace ds::test::attention_rounds_test
