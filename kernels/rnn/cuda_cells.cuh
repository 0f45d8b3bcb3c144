// One hidden unit's arithmetic for one frame, for each kind of cell.
#pragma once

#include <cmath>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/sigmoid.cuh"

namespace ds::kernels::cuda {

// What a unit keeps between the passes. `gate` starts as u, becomes the activated gates, and ends as du.
template <int kGates>
struct Unit {
  float gate[kGates];
  float extra;
};

enum class Extra {
  none,
  last_v,  // the last gate's v, then its gradient: the one place where dv differs from du
  c,       // c'
};

// forward() takes v and the state before the frame, and returns h'. backward() takes the gradient of h' that arrives
// through y and through weight_hh, and updates `carry`, the gradient that goes round weight_hh to the frame before.

struct TanhCell {
  static constexpr int kGates = 1;
  static constexpr Extra kExtra = Extra::none;

  __device__ static float forward(Unit<kGates>& unit, const float* v, float /*before*/) {
    return unit.gate[0] = tanhf(unit.gate[0] + v[0]);
  }
  __device__ static void backward(Unit<kGates>& unit, float dh, float /*before*/, float& /*carry*/) {
    unit.gate[0] = dh * (1 - unit.gate[0] * unit.gate[0]);
  }
};

struct GruCell {
  static constexpr int kGates = 3;
  static constexpr Extra kExtra = Extra::last_v;

  __device__ static float forward(Unit<kGates>& unit, const float* v, float h) {
    const float r = sigmoid(unit.gate[0] + v[0]), z = sigmoid(unit.gate[1] + v[1]), n = tanhf(unit.gate[2] + r * v[2]);
    unit = {{r, z, n}, v[2]};
    return (1 - z) * n + z * h;
  }
  __device__ static void backward(Unit<kGates>& unit, float dh, float h, float& carry) {
    const float r = unit.gate[0], z = unit.gate[1], n = unit.gate[2];
    dh += carry;
    const float dn = dh * (1 - z) * (1 - n * n);
    unit = {{dn * unit.extra * r * (1 - r), dh * (h - n) * z * (1 - z), dn}, dn * r};
    carry = dh * z;
  }
};

struct LstmCell {
  static constexpr int kGates = 4;
  static constexpr Extra kExtra = Extra::c;

  __device__ static float forward(Unit<kGates>& unit, const float* v, float c) {
    const float i = sigmoid(unit.gate[0] + v[0]), f = sigmoid(unit.gate[1] + v[1]);
    const float g = tanhf(unit.gate[2] + v[2]), o = sigmoid(unit.gate[3] + v[3]);
    unit = {{i, f, g, o}, f * c + i * g};
    return o * tanhf(unit.extra);
  }
  __device__ static void backward(Unit<kGates>& unit, float dh, float c, float& carry) {
    const float i = unit.gate[0], f = unit.gate[1], g = unit.gate[2], o = unit.gate[3];
    const float squashed = tanhf(unit.extra);
    const float dc = carry + dh * o * (1 - squashed * squashed);
    unit = {{dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o)},
            unit.extra};
    carry = dc * f;
  }
};

}  // namespace ds::kernels::cuda
