// Runs one layer by a chosen method.
#pragma once

#include "kernels/conv2d/cuda_methods.h"
#include "kernels/rnn/cuda_methods.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace ds::test {

using ConvMethod = void (*)(kernels::CudaStream&, const kernels::Conv2dForward&);
constexpr ConvMethod kConvByCudnn = kernels::cuda::conv_by_cudnn;
constexpr ConvMethod kConvByProducts = kernels::cuda::conv_by_products;

struct RnnMethod {
  void (*forward)(kernels::CudaStream&, const kernels::RnnForward&);
  void (*backward)(kernels::CudaStream&, const kernels::RnnBackward&);
};
constexpr RnnMethod kRnnByCudnn{kernels::cuda::rnn_by_cudnn, kernels::cuda::rnn_by_cudnn};
constexpr RnnMethod kRnnBySteps{kernels::cuda::rnn_by_steps, kernels::cuda::rnn_by_steps};

// Outputs start as NaN, and gradients that are added into as kEarlier.
class MethodTest : public GpuTest {
 protected:
  static constexpr float kEarlier = 0.25F;

  struct ConvCase {
    kernels::ConvShape shape;
    Layout x_layout, y_layout;
    GpuMatrix x, weight, bias;
  };

  ConvCase conv_case(const kernels::ConvShape& s, const std::vector<int32_t>& lengths) {
    std::vector<int32_t> out_lengths = lengths;
    for (int32_t& length : out_lengths) length = s.time.output_size(length);
    const Layout in(lengths), out(out_lengths);
    return {s,
            in,
            out,
            random(in.total(), s.in_bins * s.in_channels),
            random(s.out_channels, s.in_channels * s.freq.kernel * s.time.kernel),
            random(s.out_channels, 1)};
  }

  // y alone.
  std::vector<Floats> results(ConvMethod method, const ConvCase& c) {
    const GpuMatrix y = filled(c.y_layout.total(), c.shape.out_bins() * c.shape.out_channels, kNan);
    method(stream(), {Precision::fp32, c.shape, c.x_layout, c.y_layout, c.x, c.weight, c.bias, y});
    return {get(y)};
  }

  struct RnnCase {
    kernels::RnnShape shape;
    Layout layout;
    GpuMatrix x, dy;
    std::array<kernels::RnnTensors<kernels::In>, 2> weights;
  };

  RnnCase rnn_case(const kernels::RnnShape& s, const std::vector<int32_t>& lengths) {
    const Layout layout(lengths);
    RnnCase c{s, layout, random(layout.total(), s.inputs), random(layout.total(), s.hidden)};
    const auto parameter = [&](int64_t cols) { return random(s.gates() * s.hidden, cols, 1 / std::sqrt(s.hidden)); };
    for (int d = 0; d < s.directions; ++d) {
      c.weights[d] = {parameter(s.inputs), parameter(s.hidden), parameter(1), parameter(1)};
    }
    return c;
  }

  // y in inference, y in training, dx, and every parameter's gradient.
  std::vector<Floats> results(const RnnMethod& method, const RnnCase& c) {
    std::vector<GpuMatrix> outputs;
    const auto output = [&](const kernels::In& like, float value) {
      return outputs.emplace_back(filled(like.rows, like.cols, value));
    };
    kernels::Saved saved;
    method.forward(stream(), {Precision::fp32, c.shape, c.layout, c.x, c.weights, output(c.dy, kNan), nullptr});
    method.forward(stream(), {Precision::fp32, c.shape, c.layout, c.x, c.weights, output(c.dy, kNan), &saved});
    kernels::RnnBackward backward{Precision::fp32, c.shape, c.layout, c.x, c.weights, saved, c.dy, output(c.x, kNan)};
    for (int d = 0; d < c.shape.directions; ++d) {
      const kernels::RnnTensors<kernels::In>& w = c.weights[d];
      backward.dweights[d] = {output(w.weight_ih, kEarlier), output(w.weight_hh, kEarlier), output(w.bias_ih, kEarlier),
                              output(w.bias_hh, kEarlier)};
    }
    method.backward(stream(), backward);
    std::vector<Floats> values(outputs.size());
    std::transform(outputs.begin(), outputs.end(), values.begin(), [this](const GpuMatrix& m) { return get(m); });
    return values;
  }
};

}  // namespace ds::test
