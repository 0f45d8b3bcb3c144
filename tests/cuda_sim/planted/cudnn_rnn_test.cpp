// Breaches of the contract of cuDNN's recurrent calls, beside calls that keep it.
#include <array>
#include <bit>

#include "common/random.h"
#include "tests/cuda_sim/planted/cudnn_support.h"

namespace ds::sim::planted::cudnn_rnn_test {
namespace {

constexpr int kInputs = 3, kHidden = 2, kDirections = 2, kBatch = 3, kRows = 7;
using Lengths = std::array<int32_t, kBatch>;
constexpr Lengths kLengths = {4, 2, 1};

Floats noise(size_t count, uint64_t seed) {
  Random random{RandomKey(seed)};
  Floats values(count);
  for (float& value : values) value = static_cast<float>(random.uniform(-1, 1));
  return values;
}

double dot(const Floats& a, const Floats& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

// A bidirectional layer, set up rightly. A test spoils one thing and runs the passes.
class CudnnRnn : public CudnnTest {
 protected:
  CudnnRnn() {
    cudnn().cudnnSetDropoutDescriptor(dropout_, handle_, 0, nullptr, 0, 0);
    describe(x_shape_, kInputs, kLengths);
    describe(y_shape_, kDirections * kHidden, kLengths);
    describe_states(kBatch);
    upload_lengths(kLengths);
    use_cell(CUDNN_GRU);
  }

  void describe_layer(cudnnRNNMode_t cell, cudnnRNNAlgo_t algorithm) {
    DS_EXPECT_SUCCESS(cudnnSetRNNDescriptor_v8(rnn_, algorithm, cell, CUDNN_RNN_DOUBLE_BIAS, CUDNN_BIDIRECTIONAL,
                                               CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, CUDNN_FMA_MATH,
                                               kInputs, kHidden, kHidden, 1, dropout_, CUDNN_RNN_PADDED_IO_DISABLED));
  }

  static void describe(cudnnRNNDataDescriptor_t shape, int width, const Lengths& lengths,
                       cudnnRNNDataLayout_t layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) {
    DS_EXPECT_SUCCESS(
        cudnnSetRNNDataDescriptor(shape, CUDNN_DATA_FLOAT, layout, lengths[0], kBatch, width, lengths.data(), nullptr));
  }

  void describe_states(int batch) {
    const std::array size = {kDirections, batch, kHidden}, stride = {batch * kHidden, kHidden, 1};
    cudnnSetTensorNdDescriptor(state_shape_, CUDNN_DATA_FLOAT, 3, size.data(), stride.data());
  }

  void upload_lengths(const Lengths& lengths) {
    const auto bits = std::bit_cast<std::array<float, kBatch>>(lengths);
    lengths_.write(stream_, {bits.begin(), bits.end()});
  }

  void use_cell(cudnnRNNMode_t cell) {
    describe_layer(cell, CUDNN_RNN_ALGO_STANDARD);
    ids_ = cell == CUDNN_LSTM ? 8 : cell == CUDNN_GRU ? 6 : 2;
    cudnn().cudnnGetRNNWeightSpaceSize(handle_, rnn_, &weight_bytes_);
    cudnn().cudnnGetRNNTempSpaceSizes(handle_, rnn_, CUDNN_FWD_MODE_TRAINING, x_shape_, &work_bytes_, &reserve_bytes_);
    weights_.write(stream_, random_weights(1));
    dweights_.write(stream_, Floats(kSpace, 0));
  }

  // Noise wherever a matrix or a bias lies.
  Floats random_weights(uint64_t seed) {
    const Floats values = noise(kSpace, seed);
    Floats space(kSpace, 0);
    const auto fill = [&](void* address, int count) {
      const auto offset = static_cast<float*>(address) - weights_.data();
      std::copy_n(values.begin() + offset, count, space.begin() + offset);
    };
    for (int piece = 0; piece < kDirections * ids_; ++piece) {
      void *matrix = nullptr, *bias = nullptr;
      cudnn().cudnnGetRNNWeightParams(handle_, rnn_, piece / ids_, weight_bytes_, weights_, piece % ids_, nullptr,
                                      &matrix, nullptr, &bias);
      fill(matrix, kHidden * (piece % ids_ < ids_ / 2 ? kInputs : kHidden));
      fill(bias, kHidden);
    }
    return space;
  }

  const int32_t* lengths() const { return reinterpret_cast<const int32_t*>(lengths_.data()); }

  Floats forward(cudnnForwardMode_t mode = CUDNN_FWD_MODE_TRAINING) {
    DS_EXPECT_SUCCESS(cudnn().cudnnRNNForward(handle_, rnn_, mode, lengths(), x_shape_, x_, y_shape_, y_, state_shape_,
                                              nullptr, nullptr, state_shape_, nullptr, nullptr, weight_bytes_, weights_,
                                              work_bytes_, work_, reserve_bytes_, reserve_));
    return y_.read(stream_);
  }

  Floats backward_data() {
    DS_EXPECT_SUCCESS(cudnn().cudnnRNNBackwardData_v8(handle_, rnn_, lengths(), y_shape_, y_, dy_, x_shape_, dx_,
                                                      state_shape_, nullptr, nullptr, nullptr, state_shape_, nullptr,
                                                      nullptr, nullptr, weight_bytes_, weights_, work_bytes_, work_,
                                                      reserve_bytes_, reserve_));
    return dx_.read(stream_);
  }

  cudnnStatus_t queue_backward_weights(cudnnWgradMode_t mode) {
    return cudnn().cudnnRNNBackwardWeights_v8(handle_, rnn_, mode, lengths(), x_shape_, x_, state_shape_, nullptr,
                                              y_shape_, y_, weight_bytes_, dweights_, work_bytes_, work_,
                                              reserve_bytes_, reserve_);
  }

  Floats backward_weights() {
    DS_EXPECT_SUCCESS(queue_backward_weights(CUDNN_WGRAD_MODE_ADD));
    return dweights_.read(stream_);
  }

  // How fast dy . y changes as `array` moves along `direction`.
  double slope(const DeviceArray& array, const Floats& direction) {
    constexpr float kStep = 0.005F;
    const Floats middle = array.read(stream_);
    const auto loss_at = [&](float step) {
      Floats moved = middle;
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
      array.write(stream_, moved);
      return dot(forward(), dy_.read(stream_));
    };
    const double rise = loss_at(kStep) - loss_at(-kStep);
    array.write(stream_, middle);
    return rise / (2 * kStep);
  }

  static constexpr size_t kSpace = 2048, kXCount = kRows * kInputs, kYCount = kRows * kDirections * kHidden;
  DS_DESCRIPTOR(Dropout) dropout_;
  DS_DESCRIPTOR(RNN) rnn_;
  DS_DESCRIPTOR(RNNData) x_shape_, y_shape_;
  DS_DESCRIPTOR(Tensor) state_shape_;
  DeviceArray x_{stream_, noise(kXCount, 2)}, dx_{kXCount}, y_{kYCount}, dy_{stream_, noise(kYCount, 3)};
  DeviceArray lengths_{kBatch}, weights_{kSpace}, dweights_{kSpace}, work_{size_t{5} << 20}, reserve_{kSpace};
  size_t weight_bytes_ = 0, work_bytes_ = 0, reserve_bytes_ = 0;
  int ids_ = 0;
};

TEST_F(CudnnRnn, GradientsMatchFiniteDifferences) {
  for (const cudnnRNNMode_t cell : {CUDNN_RNN_TANH, CUDNN_GRU, CUDNN_LSTM}) {
    use_cell(cell);
    forward();
    const Floats dx = backward_data(), dweights = backward_weights();
    const Floats along_x = noise(kXCount, 4), along_weights = random_weights(5);
    EXPECT_NEAR(dot(dx, along_x), slope(x_, along_x), 2e-3) << "cell " << cell;
    EXPECT_NEAR(dot(dweights, along_weights), slope(weights_, along_weights), 2e-3) << "cell " << cell;
  }
}

TEST_F(CudnnRnn, InferenceNeedsNoReserveAndAllowsNoBackwardPass) {
  const Floats trained = forward();
  reserve_.write(stream_, Floats(kSpace, 0));
  cudnn().cudnnGetRNNTempSpaceSizes(handle_, rnn_, CUDNN_FWD_MODE_INFERENCE, x_shape_, &work_bytes_, &reserve_bytes_);
  EXPECT_EQ(reserve_bytes_, 0);
  EXPECT_EQ(forward(CUDNN_FWD_MODE_INFERENCE), trained);
  use_cell(CUDNN_GRU);
  EXPECT_DEATH(backward_data(), "the order must be");
}

TEST_F(CudnnRnn, BackwardDataRunsOnceAndFirst) {
  forward();
  EXPECT_DEATH(backward_weights(), "the order must be");
  backward_data();
  EXPECT_DEATH(backward_data(), "the order must be");
}

TEST_F(CudnnRnn, WhatTheForwardPassUsedStaysUnchanged) {
  forward();
  const auto zero = [&](float* element) { cudaMemsetAsync(element, 0, sizeof(float), stream_); };
  EXPECT_DEATH((zero(y_ + 5), backward_data()), "y must be as the forward pass left it");
  EXPECT_DEATH((zero(reserve_ + 40), backward_data()), "the reserve space must not change");
  EXPECT_DEATH((weights_.write(stream_, random_weights(6)), backward_data()), "the weights must be those");
  backward_data();
  EXPECT_DEATH((zero(x_ + 5), backward_weights()), "x must be that of the forward pass");
  EXPECT_DEATH((upload_lengths({4, 2, 2}), backward_weights()), "devSeqLengths must hold the descriptor's lengths");
}

TEST_F(CudnnRnn, WeightGradientsAreOnlyAdded) {
  forward();
  backward_data();
  EXPECT_EQ(queue_backward_weights(CUDNN_WGRAD_MODE_SET), CUDNN_STATUS_NOT_SUPPORTED);
  dweights_.write(stream_, Floats(kSpace, NAN));
  EXPECT_TRUE(all_nan(backward_weights()));
}

TEST_F(CudnnRnn, WeightOffsetsCannotBeGuessed) {
  weights_.write(stream_, noise(kSpace, 1));
  EXPECT_DEATH(forward(), "the weight space must be zeroed before it is filled");
}

TEST_F(CudnnRnn, ASmallerBatchMayNeedMoreWorkSpace) {
  bool grew = false;
  for (int longest = 12; longest > 4 && !grew; --longest) {
    const size_t before = work_bytes_;
    describe(x_shape_, kInputs, {longest, 2, 1});
    cudnn().cudnnGetRNNTempSpaceSizes(handle_, rnn_, CUDNN_FWD_MODE_TRAINING, x_shape_, &work_bytes_, &reserve_bytes_);
    grew = longest < 12 && work_bytes_ > before;
  }
  EXPECT_TRUE(grew);
}

TEST_F(CudnnRnn, EachSpaceHasTheSizeAskedFor) {
  EXPECT_DEATH((--work_bytes_, forward()), "the work space must have the size");
  EXPECT_DEATH((--reserve_bytes_, forward()), "the reserve space must have the size");
  EXPECT_DEATH((--weight_bytes_, forward()), "the weight space must have the size");
}

TEST_F(CudnnRnn, DescriptorsAgreeWithEachOther) {
  constexpr int kWidth = kDirections * kHidden;
  EXPECT_DEATH((describe(y_shape_, kHidden, kLengths), forward()), "y as directions . hidden");
  EXPECT_DEATH((describe(y_shape_, kWidth, {4, 1, 1}), forward()), "x and y must have the same lengths");
  EXPECT_DEATH((describe(y_shape_, kWidth, kLengths, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED), forward()),
               "PADDED_IO");
  EXPECT_DEATH((describe_states(kBatch + 1), forward()), "h and c must be described as packed");
}

TEST_F(CudnnRnn, PersistentAlgorithmsAndRealDropoutAreRefused) {
  EXPECT_DEATH((describe_layer(CUDNN_GRU, CUDNN_RNN_ALGO_PERSIST_STATIC), forward()), "the algorithm must be STANDARD");
  EXPECT_DEATH(cudnn().cudnnSetDropoutDescriptor(dropout_, handle_, 0.1F, nullptr, 0, 0), "the rate must be 0");
}

}  // namespace
}  // namespace ds::sim::planted::cudnn_rnn_test
