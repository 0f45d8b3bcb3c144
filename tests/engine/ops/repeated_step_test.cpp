#include "engine/core/repeated_step.h"

#include <cmath>
#include <stdexcept>

#include "engine/ops/linear.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/positions.h"
#include "kernels/base/weight_cache.h"
#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"

namespace ds::test::repeated_step_test {
namespace {

// Its step needs a table, a library's handle, scratch memory and, in 16 bits, a weight that is rounded on first use.
// That copy is as large as one of the step's own buffers.
struct SmallDecoder {
  explicit SmallDecoder(Stream& stream, Precision precision = Precision::fp32)
      : ctx(stream, Mode::inference, {}, precision),
        x(Tensor::zeros(stream, {4, 16}), make_layout({1, 3})),
        position(Tensor::zeros(stream, {1}, DType::i32)),
        weight(random_array(RandomKey(1), {5, 16}).on(stream), nullptr, {}, &cache) {}

  Tensor step() {
    ++calls;
    return log_softmax(ctx, linear(ctx, add_positions_from(ctx, x, 2, position, Storage::both), weight)).value();
  }

  // With new inputs each time, and with NaNs in all the memory that the stream's pool has free.
  void expect_same_bits(RepeatedStep& repeated, const std::function<Tensor()>& work) {
    Stream& stream = ctx.stream();
    for (int32_t turn = 0; turn < 4; ++turn) {
      x.value().upload(stream, random_array(RandomKey(turn), x.shape()).values);
      position.upload_integers(stream, Labels{turn});
      const Floats nans(64, NAN);
      std::vector<Tensor> others;
      others.reserve(8);
      for (int i = 0; i < 8; ++i) others.push_back(Tensor::from_host(stream, {64}, nans));
      const Floats found = repeated(work).to_host(stream);
      for (const Tensor& other : others) EXPECT_TRUE(same_bits(other.to_host(stream), nans));
      EXPECT_TRUE(same_bits(found, step().to_host(stream))) << "in turn " << turn;
      --calls;
    }
  }

  Context ctx;
  kernels::WeightCache cache;
  Var x;
  Tensor position;
  Var weight;
  int calls = 0;
};

TEST_P(OnEachDevice, P5ARepeatedStepGivesTheBitsOfAPlainOneAndReturnsItsMemory) {
  for (const kernels::StreamOptions options :
       {kernels::StreamOptions{}, {.reuse_memory = false}, {.fast_kernels = false}}) {
    const auto own = kernels::open_stream(device(), options);
    SmallDecoder decoder(*own, Precision::fp16);
    size_t after_first = 0;
    for (int graph = 0; graph < 2; ++graph) {
      decoder.calls = 0;
      {
        RepeatedStep repeated(*own);
        decoder.expect_same_bits(repeated, [&] { return decoder.step(); });
      }
      EXPECT_EQ(decoder.calls, device().is_cuda() && options.fast_kernels ? 2 : 4);
      if (graph == 0) after_first = own->memory_use().in_use;
    }
    EXPECT_EQ(own->memory_use().in_use, after_first);
  }
}

TEST_P(OnEachGpu, AStepThatNoGraphCanHoldRunsUncaptured) {
  SmallDecoder decoder(stream());
  const Tensor other = Tensor::zeros(stream(), {1});
  Floats host(1);
  int64_t size = 1000;
  const std::vector<std::function<void()>> obstacles = {[&] { stream().wait(); }, [&] { other.upload(stream(), host); },
                                                        [&] { other.download<float>(stream(), host); },
                                                        [&] { Tensor::zeros(stream(), {++size}); }};
  for (const std::function<void()>& obstacle : obstacles) {
    RepeatedStep repeated(stream());
    decoder.calls = 0;
    decoder.expect_same_bits(repeated, [&] {
      Tensor y = decoder.step();
      obstacle();
      return y;
    });
    EXPECT_EQ(decoder.calls, 5);
  }
}

TEST_P(OnEachGpu, AStreamSurvivesAnExceptionOrAShortageInACapture) {
  SmallDecoder decoder(stream());
  const auto step = [&] { return decoder.step(); };
  RepeatedStep interrupted(stream()), starved(stream());
  interrupted(step);
  const auto step_and_throw = [&]() -> Tensor {
    decoder.step();
    throw std::logic_error("in mid-capture");
  };
  EXPECT_THROW(interrupted(step_and_throw), std::logic_error);
  decoder.expect_same_bits(interrupted, step);

  starved(step);
  stream().limit_memory(stream().memory_use().in_use);
  EXPECT_THAT(error_of<OutOfMemory>([&] { starved(step); }), Mentions(device().name(), "out of memory"));
  stream().limit_memory(SIZE_MAX);
  decoder.expect_same_bits(starved, step);
}

}  // namespace
}  // namespace ds::test::repeated_step_test
