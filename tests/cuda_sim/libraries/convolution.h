// The arithmetic of cuDNN's 2-D convolution, by patches and matrix products.
#pragma once

#include <array>
#include <cstdint>

#include "tests/cuda_sim/libraries/matrix.h"

namespace ds::sim {

// Sizes and strides in the order N, C, H, W; for a filter K, C, R, S.
struct Axes {
  std::array<int64_t, 4> size, stride;
};

struct Convolution {
  Axes x, w, y;
  std::array<int, 2> padding, stride;
  bool flips_filter;
  Precision precision;
};

enum class ConvolutionPass { forward, backward_data, backward_filter };

// The pass's output, which is y, x or w, becomes alpha * result + beta * itself. With beta = 0 it is not read.
void convolve(const Convolution& conv, ConvolutionPass pass, float* x, float* w, float* y, float alpha, float beta);

}  // namespace ds::sim
