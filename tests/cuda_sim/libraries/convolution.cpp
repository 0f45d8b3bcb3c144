#include "tests/cuda_sim/libraries/convolution.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace ds::sim {
namespace {

// A copy of a tensor as [N, H, W, C], with a border of zeros.
class Dense {
 public:
  Dense(const Axes& axes, std::array<int, 2> border, bool flipped)
      : axes_(axes),
        border_(border),
        flipped_(flipped),
        height_(axes.size[2] + 2 * border[0]),
        width_(axes.size[3] + 2 * border[1]),
        values_(axes.size[0] * height_ * width_ * axes.size[1]) {}

  float* data() { return values_.data(); }
  float* at(int64_t n, int64_t h, int64_t w) { return &values_[((n * height_ + h) * width_ + w) * axes_.size[1]]; }

  void load(const float* tensor) {
    pair_up([&](float& own, int64_t offset) { own = tensor[offset]; });
  }
  void store(float* tensor, float alpha, float beta) {
    pair_up([&](float own, int64_t offset) { tensor[offset] = alpha * own + (beta == 0 ? 0 : beta * tensor[offset]); });
  }

 private:
  template <class Visit>
  void pair_up(const Visit& visit) {
    const auto& [size, stride] = axes_;
    for (int64_t n = 0; n < size[0]; ++n) {
      for (int64_t h = 0; h < size[2]; ++h) {
        for (int64_t w = 0; w < size[3]; ++w) {
          float* own = flipped_ ? at(n, size[2] - 1 - h, size[3] - 1 - w) : at(n, h + border_[0], w + border_[1]);
          for (int64_t c = 0; c < size[1]; ++c) {
            visit(own[c], n * stride[0] + c * stride[1] + h * stride[2] + w * stride[3]);
          }
        }
      }
    }
  }

  Axes axes_;
  std::array<int, 2> border_;
  bool flipped_;
  int64_t height_, width_;
  std::vector<float> values_;
};

// Calls visit(pixels, patch, count) for each run of input under one filter row, at `count` outputs from `first`.
template <class Visit>
void for_each_run(const Convolution& conv, Dense& x, int64_t first, int64_t count, float* patches, const Visit& visit) {
  const int64_t height = conv.y.size[2], width = conv.y.size[3], run = conv.w.size[3] * conv.w.size[1];
  for (int64_t output = first; output < first + count; ++output) {
    const int64_t n = output / width / height, h = output / width % height, w = output % width;
    for (int64_t r = 0; r < conv.w.size[2]; ++r, patches += run) {
      visit(x.at(n, h * conv.stride[0] + r, w * conv.stride[1]), patches, run);
    }
  }
}

}  // namespace

void convolve(const Convolution& conv, ConvolutionPass pass, float* x, float* w, float* y, float alpha, float beta) {
  Dense input(conv.x, conv.padding, false), filter(conv.w, {}, conv.flips_filter), output(conv.y, {}, false);
  if (pass != ConvolutionPass::backward_data) input.load(x);
  if (pass != ConvolutionPass::backward_filter) filter.load(w);
  if (pass != ConvolutionPass::forward) output.load(y);

  constexpr int64_t kOutputsAtOnce = 128;
  const int64_t outputs = conv.y.size[0] * conv.y.size[2] * conv.y.size[3];
  const int64_t filters = conv.w.size[0], taps = conv.w.size[1] * conv.w.size[2] * conv.w.size[3];
  const Operand weights{filter.data(), filters, taps, taps};
  std::vector<float> buffer(std::min(outputs, kOutputsAtOnce) * taps);
  for (int64_t first = 0; first < outputs; first += kOutputsAtOnce) {
    const int64_t count = std::min(kOutputsAtOnce, outputs - first);
    float* rows = output.data() + first * filters;
    const Operand patches{buffer.data(), count, taps, taps}, dy{rows, count, filters, filters};
    if (pass == ConvolutionPass::backward_data) {
      std::fill(buffer.begin(), buffer.end(), 0.0F);
      add_product(buffer.data(), taps, dy, weights, conv.precision);
      for_each_run(conv, input, first, count, buffer.data(), [](float* pixels, const float* patch, int64_t run) {
        std::transform(patch, patch + run, pixels, pixels, std::plus<>());
      });
      continue;
    }
    for_each_run(conv, input, first, count, buffer.data(),
                 [](const float* pixels, float* patch, int64_t run) { std::copy_n(pixels, run, patch); });
    if (pass == ConvolutionPass::forward) {
      add_product(rows, filters, patches, weights.t(), conv.precision);
    } else {
      add_product(filter.data(), taps, dy.t(), patches, conv.precision);
    }
  }

  switch (pass) {
    case ConvolutionPass::forward: return output.store(y, alpha, beta);
    case ConvolutionPass::backward_data: return input.store(x, alpha, beta);
    case ConvolutionPass::backward_filter: return filter.store(w, alpha, beta);
  }
}

}  // namespace ds::sim
