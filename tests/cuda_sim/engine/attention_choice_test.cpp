// Which kernels attention takes. The simulator refuses tensor cores to a GPU or a build that lacks them.
#include <utility>

#include "engine/ops/attention.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/arrays.h"

namespace ds::test::attention_choice_test {
namespace {

// The plain kernels' backward pass has one launch more.
constexpr int64_t kOnTensorCores = 3, kPlain = 4;

class CudaAttentionChoice : public ::testing::Test {
 protected:
  ~CudaAttentionChoice() override { sim::settings() = usual_; }

  // Of a forward and a backward pass in fp16, and the result.
  static std::pair<int64_t, Floats> launches(int64_t width) {
    const auto stream = kernels::open_stream(Device::cuda(0), {});
    Context ctx(*stream, Mode::training, {}, Precision::fp16);
    const Array x = random_array(RandomKey(1), {20, 3 * width}), dy = random_array(RandomKey(2), {20, width});
    const Var qkv(x.on(*stream, DType::f16), make_layout({20}), Gradient::lazy(x.shape, DType::f16));
    const Tensor upstream = dy.on(*stream, DType::f16);
    const sim::Counters before = sim::counters();
    ctx.backward(self_attention(ctx, qkv, {}), upstream);
    const int64_t count = (sim::counters() - before).launches;
    return {count, floats_of(*stream, qkv.gradient().sum())};
  }

 private:
  sim::Settings usual_ = sim::settings();
};

TEST_F(CudaAttentionChoice, FollowsTheWidthOfAHead) {
  EXPECT_EQ(launches(64).first, kOnTensorCores);
  EXPECT_EQ(launches(128).first, kOnTensorCores);
  EXPECT_EQ(launches(96).first, kPlain);
}

TEST_F(CudaAttentionChoice, IsPlainOnTuringAndInABuildForIt) {
  const Doubles fast = widen(launches(64).second);
  for (const auto& [generation, newest_ptx] : {std::pair{7, 80}, {9, 75}}) {
    sim::settings().generation = generation;
    sim::settings().newest_ptx = newest_ptx;
    const auto [count, gradient] = launches(64);
    EXPECT_EQ(count, kPlain);
    EXPECT_TRUE(close(gradient, fast, 0x1p-9));
  }
}

}  // namespace
}  // namespace ds::test::attention_choice_test
