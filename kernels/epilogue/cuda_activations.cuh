// The activations on a Pack. With 16-bit values a kernel has time for about 30 instructions an element, so these use
// the GPU's quick exponential and reciprocal, which are good to a few units in the last place.
#pragma once

#include <cmath>

#include <array>
#include "kernels/base/cuda/floats.cuh"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels::cuda {

// Formula 7.1.26 of Abramowitz and Stegun, whose error is about that of rounding to f32. With t = 1 / (1 + slope |x|),
// the normal distribution's tail is exp(-x^2 / 2) t times the polynomial in t that has these terms, the highest first.
struct NormalTail {
  static constexpr float kSlope = 0.3275911F * 0.70710678F;
  static constexpr std::array<float, 5> terms() {
    return {1.061405429F / 2, -1.453152027F / 2, 1.421413741F / 2, -0.284496736F / 2, 0.254829592F / 2};
  }
};

__device__ inline float quick_sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

__device__ inline float bell_curve(float x) { return __expf(-0.5F * x * x); }

// Phi(x) from its bell_curve().
__device__ inline float normal_distribution(float x, float bell) {
  constexpr auto kTerms = NormalTail::terms();
  const float t = __fdividef(1, 1 + NormalTail::kSlope * fabsf(x));
  const float tail = ((((kTerms[0] * t + kTerms[1]) * t + kTerms[2]) * t + kTerms[3]) * t + kTerms[4]) * t * bell;
  return x < 0 ? tail : 1 - tail;
}

template <int N>
__device__ Pack<N> activated(Activation activation, const Pack<N>& u) {
  switch (activation) {
    case Activation::gelu: return pack_of<N>([&](int k) { return u[k] * normal_distribution(u[k], bell_curve(u[k])); });
    case Activation::silu: return pack_of<N>([&](int k) { return u[k] * quick_sigmoid(u[k]); });
    case Activation::relu: return pack_of<N>([&](int k) { return u[k] < 0 ? 0.0F : u[k]; });
    case Activation::leaky_relu: return pack_of<N>([&](int k) { return u[k] > 0 ? u[k] : u[k] * kLeak; });
    default: return u;
  }
}

template <int N>
__device__ Pack<N> times_slope(Activation activation, const Pack<N>& u, const Pack<N>& gradient) {
  switch (activation) {
    case Activation::gelu:
      return pack_of<N>([&](int k) {
        const float bell = bell_curve(u[k]);
        return gradient[k] * (normal_distribution(u[k], bell) + u[k] * kNormalDensityAtZero * bell);
      });
    case Activation::silu:
      return pack_of<N>([&](int k) {
        const float gate = quick_sigmoid(u[k]);
        return gradient[k] * gate * (1 + u[k] * (1 - gate));
      });
    case Activation::relu: return pack_of<N>([&](int k) { return u[k] > 0 ? gradient[k] : 0.0F; });
    case Activation::leaky_relu: return pack_of<N>([&](int k) { return gradient[k] * (u[k] > 0 ? 1 : kLeak); });
    default: return gradient;
  }
}

}  // namespace ds::kernels::cuda
