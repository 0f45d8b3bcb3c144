// What the back end assumes of cuBLAS and cuDNN, and the simulator's stand-ins imitate.
// On an H100, compute-sanitizer's initcheck reports reads at address 0 in a cuBLAS kernel that
// cudnnRNNBackwardWeights_v8 launches. The results are right, and an H200 reports nothing; the cause is not known.
#include <iostream>
#include <numeric>

#include "kernels/base/cuda/matrix.h"
#include "kernels/base/cuda/status.h"
#include "kernels/conv2d/cuda_cudnn_plan.h"
#include "kernels/rnn/cuda_cudnn_plan.h"
#include "tests/kernels/cuda/methods.h"
#include "tests/support/errors.h"

namespace ds::test::libraries_test {
namespace {

using namespace kernels;
using namespace kernels::cuda;
using LibraryContract = MethodTest;

// TF32 has 10 bits of fraction and would round this to 1. Sums of up to 1,024 of them are exact in f32.
constexpr float kFinerThanTf32 = 1 + 0x1p-13F;

TEST_F(LibraryContract, ProductsAreRowMajorAndDoNotReadAnOutputThatTheySet) {
  const GpuMatrix a = put({1, 2, 3, 4, 5, 6}, 2), b = put({1, 0, 0, 2, 0, 1, 0, 0, 0, 0, 1, 1}, 3);
  const GpuMatrix c = filled(2, 4, kNan);
  set_product(stream(), Precision::fp32, matrix(a), matrix(b), c.data);
  EXPECT_EQ(get(c), Floats({1, 2, 3, 5, 4, 5, 6, 14}));
}

TEST_F(LibraryContract, CublasRefusesRowsThatOverlap) {
  const GpuMatrix a = filled(3, 3, 1), c = filled(3, 3, 0);
  EXPECT_THAT(error_of([&] {
                set_product(stream(), Precision::fp32, {a.data, 3, 3, 2}, matrix(a), c.data);
              }),
              Mentions("cublasSgemm"));
}

TEST_F(LibraryContract, ProductsDoNotUseTf32) {
  const GpuMatrix c = filled(512, 512, kNan);
  set_product(stream(), Precision::fp32, matrix(filled(512, 512, kFinerThanTf32)), matrix(filled(512, 512, 1)), c.data);
  EXPECT_EQ(get(c), Floats(512 * 512, 512 * kFinerThanTf32));
}

TEST_F(LibraryContract, ConvolutionDoesNotFlipTheFilterOrReadAnOutputThatItSets) {
  const ConvPlan plan(stream(), {1, 1, 1, {}, {.kernel = 2}}, {.in_frames = 3, .out_frames = 2});
  const GpuMatrix x = put({1, 2, 3}, 1), weight = put({1, 10}, 1), y = filled(1, 2, kNan);
  plan.convolve(stream(), x.data, weight.data, y.data);
  EXPECT_EQ(get(y), Floats({21, 32}));
}

TEST_F(LibraryContract, ConvolutionDoesNotUseTf32) {
  ConvCase c = conv_case({64, 64, 32, {3, 1, 0}, {3, 1, 0}}, {200});
  c.x = filled(c.x.rows, c.x.cols, kFinerThanTf32);
  c.weight = filled(c.weight.rows, c.weight.cols, 1);
  c.bias = filled(64, 1, 0);
  EXPECT_TRUE(agree(results(kConvByCudnn, c), {Floats(198 * 30 * 64, 576 * kFinerThanTf32)}, 1e-6F));
}

TEST_F(LibraryContract, RecurrenceDoesNotUseTf32) {
  RnnCase c = rnn_case({RnnCell::tanh, 256, 256, 1}, std::vector<int32_t>(64, 2));
  c.x = filled(c.x.rows, c.x.cols, kFinerThanTf32);
  c.weights[0] = {filled(256, 256, 1), filled(256, 256, 0), filled(256, 1, -256), filled(256, 1, 0)};
  EXPECT_TRUE(agree(results(kRnnByCudnn, c), {Floats(128 * 256, std::tanh(256 * 0x1p-13F))}, 1e-4F));
}

// These are long enough for several stretches.
TEST_F(LibraryContract, FullSizeConvolutionsAgreeAndRepeatBitForBit) {
  for (const ConvShape& shape :
       {ConvShape{1, 32, 161, {41, 2, 20}, {11, 2, 5}}, ConvShape{32, 32, 81, {21, 2, 10}, {11, 1, 5}},
        ConvShape{64, 64, 161, {3, 1, 1}, {3, 1, 1}}}) {
    SCOPED_TRACE(shape.in_channels);
    const ConvCase c = conv_case(shape, {1500, 3, 1201, 777});
    const std::vector<Floats> by_cudnn = results(kConvByCudnn, c), by_products = results(kConvByProducts, c);
    EXPECT_TRUE(agree(by_products, by_cudnn, 1e-4F));
    EXPECT_TRUE(results(kConvByCudnn, c) == by_cudnn);
    EXPECT_TRUE(results(kConvByProducts, c) == by_products);
  }
}

// y is linear in x and in the weight, so with no bias dy . y = dx . x = dweight . weight, whatever the stretches.
TEST_F(LibraryContract, AFullSizeConvolutionsGradientsAreItsAdjoint) {
  ConvCase c = conv_case({32, 32, 81, {21, 2, 10}, {11, 1, 5}}, {1500, 3, 1201, 777});
  c.bias = filled(32, 1, 0);
  const Floats y = results(kConvByCudnn, c)[0];
  const GpuMatrix dy = put(y, c.y_layout.total());
  const GpuMatrix dx = filled(c.x.rows, c.x.cols, 0), dweight = filled(c.weight.rows, c.weight.cols, 0);
  conv_by_products(stream(), {Precision::fp32, c.shape, c.x_layout, c.y_layout, c.x, c.weight, dy, dx, dweight});
  const auto dot = [](const Floats& a, const Floats& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  EXPECT_NEAR(dot(get(dx), get(c.x)) / dot(y, y), 1, 1e-6);
  EXPECT_NEAR(dot(get(dweight), get(c.weight)) / dot(y, y), 1, 1e-6);
}

// With no CUBLAS_WORKSPACE_CONFIG, which older releases of cuDNN needed for this.
TEST_F(LibraryContract, FullSizeRecurrencesAgreeAndRepeatBitForBit) {
  std::vector<int32_t> lengths(40);
  for (int32_t& length : lengths) length = between(0, 120);
  for (const RnnShape& shape : {RnnShape{RnnCell::gru, 1312, 800, 2}, RnnShape{RnnCell::lstm, 800, 800, 2},
                                RnnShape{RnnCell::gru, 96, 64, 2}, RnnShape{RnnCell::tanh, 256, 256, 1}}) {
    SCOPED_TRACE(shape.inputs);
    const RnnCase c = rnn_case(shape, lengths);
    const std::vector<Floats> by_cudnn = results(kRnnByCudnn, c), by_steps = results(kRnnBySteps, c);
    EXPECT_TRUE(agree(by_steps, by_cudnn, 1e-4F));
    EXPECT_TRUE(results(kRnnByCudnn, c) == by_cudnn);
    EXPECT_TRUE(results(kRnnBySteps, c) == by_steps);
  }
}

// A pass on a stream of its own, all of whose memory starts as NaN.
template <class Args>
void by_cudnn_in_nans(CudaStream& stream, const Args& a) {
  stream.wait();
  CudaStream dirty(stream.device(), {});
  {
    const Buffer all = dirty.allocate(size_t{256} << 20);
    DS_CUDA(cudaMemsetAsync, all.data(), 0xFF, all.bytes(), dirty.native());
  }
  rnn_by_cudnn(dirty, a);
  EXPECT_EQ(dirty.memory_use().acquisitions, 1);
}

TEST_F(LibraryContract, RecurrenceIgnoresWhatItsWorkAndReserveSpacesHeld) {
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm, RnnCell::tanh}) {
    for (const int32_t directions : {1, 2}) {
      for (const auto& lengths : {std::vector{2, 0, 4, 1, 4, 3}, std::vector{2, 1}, std::vector{1, 1}}) {
        const RnnCase c = rnn_case({cell, 5, lengths.size() > 2 ? 12 : 404, directions}, lengths);
        EXPECT_TRUE(agree(results({by_cudnn_in_nans, by_cudnn_in_nans}, c), results(kRnnBySteps, c), 1e-5F));
      }
    }
  }
}

// Prints what only a real cuDNN can tell, for whoever maintains the stand-ins.
TEST_F(LibraryContract, RnnParametersLieApartWithinTheWeightSpace) {
  std::cout << "cuDNN " << cudnn().cudnnGetVersion() << " on " << stream().hardware() << '\n';
  for (const auto& [name, cell] :
       {std::pair{"gru", RnnCell::gru}, std::pair{"lstm", RnnCell::lstm}, std::pair{"tanh", RnnCell::tanh}}) {
    const RnnShape shape{cell, 5, 3, 2};
    const RnnPlan& plan = RnnPlan::find(stream(), Precision::fp32, shape);
    std::cout << name << " of 5 inputs and 3 units: " << plan.weight_bytes << " bytes of weights\n";
    std::vector<int> uses(plan.weight_bytes / sizeof(float));
    for (int d = 0; d < shape.directions; ++d) {
      for (int gate = 0; gate < shape.gates(); ++gate) {
        const RnnTensors<int64_t>& at = plan.offsets[d][gate];
        std::cout << fmt::format("  direction {} gate {}: weight_ih {}, weight_hh {}, bias_ih {}, bias_hh {}\n", d,
                                 gate, at.weight_ih, at.weight_hh, at.bias_ih, at.bias_hh);
        for (const auto& [offset, count] : {std::pair{at.weight_ih, 15}, std::pair{at.weight_hh, 9},
                                            std::pair{at.bias_ih, 3}, std::pair{at.bias_hh, 3}}) {
          for (int i = 0; i < count; ++i) EXPECT_EQ(++uses.at(offset + i), 1);
        }
      }
    }
  }
}

TEST_F(LibraryContract, OnlyTrainingNeedsAReserveSpace) {
  for (const RnnShape& shape : {RnnShape{RnnCell::gru, 5, 3, 2}, RnnShape{RnnCell::gru, 800, 800, 2}}) {
    for (const Layout& layout : {Layout({7, 4, 1}), Layout({300, 200, 100, 50})}) {
      const PackedBatch batch(stream(), DType::f32, shape, layout);
      for (const cudnnForwardMode_t mode : {CUDNN_FWD_MODE_INFERENCE, CUDNN_FWD_MODE_TRAINING}) {
        size_t work = 0, reserve = 0;
        DS_CUDNN(cudnnGetRNNTempSpaceSizes, cudnn_handle(stream()), RnnPlan::find(stream(), Precision::fp32, shape).rnn,
                 mode, batch.x, &work, &reserve);
        const bool training = mode == CUDNN_FWD_MODE_TRAINING;
        std::cout << fmt::format("gru of {} units, {} frames, {}: work {} bytes, reserve {}\n", shape.hidden,
                                 layout.total(), training ? "training" : "inference", work, reserve);
        EXPECT_EQ(reserve > 0, training);
      }
    }
  }
}

}  // namespace
}  // namespace ds::test::libraries_test
