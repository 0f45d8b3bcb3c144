#include <numeric>

#include "engine/nn/layers.h"
#include "engine/ops/hardtanh.h"
#include "engine/ops/linear.h"
#include "tests/support/errors.h"
#include "tests/support/stored.h"

namespace ds::test::tape_test {
namespace {

using ::testing::ElementsAre;

class Core : public ::testing::Test {
 protected:
  Var leaf(const Shape& shape, const std::vector<float>& values) {
    return Var(Tensor::from_host(*stream, shape, values), nullptr, Gradient::lazy(shape));
  }

  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
};

TEST_F(Core, AValueUsedTwiceCollectsBothGradients) {
  Context ctx(*stream, Mode::training);
  const Var x = leaf({1, 2}, {3, 4});
  const Var inside = hardtanh(ctx, x, -10, 10);
  const Var squared_norm = linear(ctx, inside, hardtanh(ctx, inside, -10, 10));
  ctx.backward(squared_norm, 0.5F);
  EXPECT_THAT(squared_norm.value().to_host(*stream), ElementsAre(25));
  EXPECT_THAT(x.gradient().sum().to_host(*stream), ElementsAre(3, 4));
}

TEST_F(Core, InferenceKeepsNothingForABackwardPass) {
  Context ctx(*stream, Mode::inference);
  const Var x = leaf({1, 2}, {3, 4});
  const size_t before = stream->memory_use().in_use;
  EXPECT_THAT(error_of([&] { ctx.backward(hardtanh(ctx, x, 0, 1), 1.0F); }), Mentions("nothing that is being trained"));
  EXPECT_EQ(stream->memory_use().in_use, before);
}

TEST_F(Core, ARecomputedBlockKeepsOnlyItsInput) {
  const Context::Block block = [](Context& c, const Var& x) {
    return hardtanh(c, hardtanh(c, hardtanh(c, x, 0, 3), 0, 2), 0, 1);
  };
  for (const bool recompute : {false, true}) {
    Context ctx(*stream, Mode::training);
    ctx.recompute_blocks(recompute);
    const Var x = leaf({1, 2}, {0.5, 4});
    const size_t before = stream->memory_use().in_use;
    const Var y = ctx.recomputable(x, block);
    EXPECT_EQ(stream->memory_use().in_use - before, (recompute ? 1 : 3) * x.value().bytes());
    ctx.backward(y, 2.0F);
    EXPECT_THAT(x.gradient().sum().to_host(*stream), ElementsAre(2, 0));
  }
}

TEST_F(Core, InferenceSeesNewWeights) {
  ParameterStore store;
  const Linear layer(Scope(store) / "out", 1, 1, Bias::no);
  for (const float weight : {2.0F, 5.0F}) {
    store.load(*stream, from_floats([&](const Parameter&) { return std::vector{weight}; }));
    Context ctx(*stream, Mode::inference);
    EXPECT_THAT(layer(ctx, leaf({1, 1}, {3})).value().to_host(*stream), ElementsAre(3 * weight));
  }
}

TEST_F(Core, P3ATensorRefusesAnotherDevicesStream) {
  const auto other = kernels::open_stream(Device::cpu(3), {});
  const Tensor tensor = Tensor::zeros(*stream, {4});
  EXPECT_THAT(error_of([&] { tensor.to_host(*other); }), Mentions("download", "cpu:3", "cpu:0"));
  EXPECT_THAT(error_of([&] { Tensor::empty(*other, {4}).copy_from(*other, tensor); }), Mentions("cpu:3", "cpu:0"));
}

TEST_F(Core, ViewsStayInsideTheirTensorAndItsType) {
  const Tensor tensor = leaf({2, 3}, {0, 1, 2, 3, 4, 5}).value();
  EXPECT_THAT(tensor.slice(4, {2}).to_host(*stream), ElementsAre(4, 5));
  EXPECT_THAT(error_of([&] { tensor.slice(5, {2}); }), Mentions("does not fit"));
  EXPECT_THAT(error_of([&] { tensor.reshape({5}); }), Mentions("[2, 3]", "[5]"));
  EXPECT_THAT(error_of([&] { tensor.to_host<double>(*stream); }), Mentions("f32", "f64"));
  EXPECT_THAT(error_of([&] { Var(tensor, make_layout({1, 2})); }), Mentions("3 frames", "[2, 3]"));
}

TEST(Layout, OrdersSequencesLongestFirstAndKeepsTiesInPlace) {
  const Layout layout({2, 0, 5, 2});
  EXPECT_THAT(std::vector(layout.offsets().begin(), layout.offsets().end()), ElementsAre(0, 2, 2, 7, 9));
  EXPECT_THAT(std::vector(layout.longest_first().begin(), layout.longest_first().end()), ElementsAre(2, 0, 3, 1));
  EXPECT_EQ(layout.longest(), 5);
  EXPECT_EQ(Layout({}).longest(), 0);
}

}  // namespace
}  // namespace ds::test::tape_test
