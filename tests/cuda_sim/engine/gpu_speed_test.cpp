// A run's count of its arithmetic, its peak rate and its advice. The simulator plays GPUs of any name and generation.
#include "engine/runner/gpu_speed.h"

#include <gmock/gmock.h>

#include "engine/ops/attention.h"
#include "engine/ops/conv1d.h"
#include "engine/ops/linear.h"
#include "engine/ops/rnn.h"
#include "engine/train/data_watch.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"

namespace ds::test::gpu_speed_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class CudaSpeed : public ::testing::Test {
 protected:
  void TearDown() override { sim::settings() = usual_; }

  static std::unique_ptr<Stream> gpu_named(const std::string& name) {
    sim::settings().name = name;
    return kernels::open_stream(Device::cuda(0), {});
  }

  Var frames(const Lengths& lengths, int64_t width, bool tracked = false) const {
    const Sequences x = random_sequences(RandomKey(1), lengths, width);
    return x.on(*gpu, tracked ? Gradient::lazy(x.frames.shape) : Gradient());
  }

  Var weight(const Shape& shape, bool trained = true) const {
    return Var(Tensor::zeros(*gpu, shape), nullptr, trained ? Gradient::lazy(shape) : Gradient::discarded(shape));
  }

  double multiply_adds(Mode mode, const std::function<void(Context&)>& op) const {
    Context ctx(*gpu, mode);
    const double before = gpu->operations();
    op(ctx);
    return (gpu->operations() - before) / 2;
  }

  const std::unique_ptr<Stream> gpu = kernels::open_stream(Device::cuda(0), {});

 private:
  const sim::Settings usual_ = sim::settings();
};

TEST_F(CudaSpeed, AProductCountsOnceMoreForEachGradient) {
  const auto products = [&](Mode mode, bool tracked, bool trained) {
    return multiply_adds(mode,
                         [&](Context& ctx) {
                           linear(ctx, frames({3, 2}, 7, tracked), weight({4, 7}, trained));
                         }) /
           (5 * 7 * 4);
  };
  EXPECT_EQ(products(Mode::inference, true, true), 1);
  EXPECT_EQ(products(Mode::training, false, false), 1);
  EXPECT_EQ(products(Mode::training, false, true), 2);
  EXPECT_EQ(products(Mode::training, true, false), 2);
  EXPECT_EQ(products(Mode::training, true, true), 3);
}

TEST_F(CudaSpeed, ConvolutionsAndRecurrencesCountTheirDefinitions) {
  const Conv1dShape grouped{.in_channels = 6, .out_channels = 4, .kernel = 5, .stride = 2, .groups = 2};
  const auto convolve = [&](Context& ctx) { conv1d(ctx, frames({9, 0, 5}, 6), weight({4, 3, 5}), {}, grouped); };
  EXPECT_EQ(multiply_adds(Mode::inference, convolve), (3 + 1) * 4 * 3 * 5);

  const RnnDirection gru{weight({12, 7}), weight({12, 4}), weight({12}), weight({12})};
  const auto recur = [&](Context& ctx) { rnn(ctx, frames({3, 2}, 7), RnnCell::gru, {gru, gru}); };
  EXPECT_EQ(multiply_adds(Mode::inference, recur), 5 * 2 * 12 * (7 + 4));
}

TEST_F(CudaSpeed, AttentionCountsTheKeysThatEachQuerySees) {
  const Var x = frames({4, 0, 2}, 8), keys = frames({5, 3, 1}, 8), values = frames({5, 3, 1}, 6);
  const auto of = [&](const std::function<void(Context&)>& op) { return multiply_adds(Mode::inference, op); };
  EXPECT_EQ(of([&](Context& ctx) { attention(ctx, x, keys, values, {.heads = 2}); }), (4 * 5 + 2 * 1) * (8 + 6));
  EXPECT_EQ(of([&](Context& ctx) { attention(ctx, x, x, x, {.heads = 2, .causal = true}); }), (10 + 3) * 2 * 8);
  EXPECT_EQ(of([&](Context& ctx) { self_attention(ctx, frames({4, 2}, 24), {.heads = 2}); }), (16 + 4) * 2 * 8);
  EXPECT_EQ(of([&](Context& ctx) {
              relative_attention(ctx, {x, x, x}, {frames({7}, 8), weight({8}), weight({8})}, {.heads = 2});
            }),
            (16 + 4) * 3 * 8);
}

TEST_F(CudaSpeed, RecomputingAddsNoUsefulWork) {
  const auto operations = [&](bool recompute) {
    const auto model = first_specimen("conformer").make_model(*gpu);
    SoloCommunicator alone(*gpu);
    return WholeBatchStep(alone, *model, {.recompute = recompute})(made_up_batch(*model, {16}), 0, RandomKey(2))
        .operations;
  };
  const double plain = operations(false);
  EXPECT_GT(plain, 0);
  EXPECT_EQ(operations(true), plain);
}

TEST_F(CudaSpeed, OnlyAGpuThatWeKnowByItsWholeNameHasAPeak) {
  const auto a100 = gpu_named("NVIDIA A100-SXM4-80GB");
  EXPECT_DOUBLE_EQ(a100->peak_rate(Precision::fp32), 19.5e12);
  EXPECT_DOUBLE_EQ(a100->peak_rate(Precision::tf32), 156e12);
  EXPECT_DOUBLE_EQ(a100->peak_rate(Precision::bf16), 312e12);
  EXPECT_DOUBLE_EQ(a100->peak_rate(Precision::fp16), 312e12);
  for (const char* name : {"NVIDIA A100-SXM4-80GB MIG 1g.10gb", "NVIDIA GeForce RTX 4090 Laptop GPU", ""})
    EXPECT_EQ(gpu_named(name)->peak_rate(Precision::bf16), 0) << name;
}

TEST_F(CudaSpeed, Bf16IsAdvisedOnlyInFp32AndWhereThereIsSuch) {
  EXPECT_THAT(advice_on_precision(*gpu, Precision::fp32), Mentions("--precision bf16"));
  for (const Precision chosen : {Precision::tf32, Precision::bf16, Precision::fp16})
    EXPECT_EQ(advice_on_precision(*gpu, chosen), "");
  EXPECT_EQ(advice_on_precision(*kernels::open_stream(Device::cpu(), {}), Precision::fp32), "");
  sim::settings().generation = 7;
  EXPECT_EQ(advice_on_precision(*gpu_named("Tesla T4"), Precision::fp32), "");
}

// All that is said in three epochs of 100 made-up steps, each of a second.
std::vector<std::string> advice_of(DataWatch watch, const std::function<double(int64_t step)>& seconds_waited) {
  std::vector<std::string> said;
  for (int64_t step = 0; step < 300; ++step) {
    const double waited = seconds_waited(step);
    std::string advice =
        watch.advice_after({.epoch = 1 + step / 100, .seconds = 1 + waited, .data_wait_seconds = waited});
    if (!advice.empty()) said.push_back(std::move(advice));
  }
  return said;
}

TEST_F(CudaSpeed, AGpuThatWaitsForDataIsToldOnceWhatToChange) {
  const auto late = [](int64_t step) { return step < 141 ? 0 : 3; };
  const auto always = [](int64_t /*step*/) { return 1; };
  EXPECT_THAT(advice_of({*gpu, 2, true}, always),
              ElementsAre(Mentions("50% of their time", "--num-workers from 2", "--feature-cache")));
  EXPECT_THAT(advice_of({*gpu, 8, false}, late), ElementsAre(::testing::EndsWith("--num-workers from 8")));
  EXPECT_THAT(advice_of({*kernels::open_stream(Device::cpu(), {}), 2, true}, always), IsEmpty());
}

TEST_F(CudaSpeed, ShortWaitsAndThoseAtTheStartOfAnEpochNeedNoAdvice) {
  EXPECT_THAT(advice_of({*gpu, 2, true}, [](int64_t step) { return step % 100 == 0 ? 60 : 0.1; }), IsEmpty());
}

}  // namespace
}  // namespace ds::test::gpu_speed_test
