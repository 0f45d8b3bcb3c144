// Kernels over the flat buffers that hold all parameters, gradients and optimiser state. `rounded` is optional, and for
// a GPU: the new weights again, in 16 bits.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace ds::kernels {

// Accumulated in f64, so that it overflows only if an element is infinite.
struct SumOfSquares {
  In x;
  Out parts;  // f64 [1 or more], which add up to it. Leaving that to the host saves a GPU a launch
};
DS_KERNEL(SumOfSquares);

// g = clip * gradient + decay * w; velocity = momentum * velocity + g; w -= lr * (g + momentum * velocity)
struct NesterovRule {
  float lr, clip, decay, momentum;
};

struct NesterovUpdate {
  NesterovRule rule;
  In gradients;
  InOut weights, velocity;
  Out rounded;
};
DS_KERNEL(NesterovUpdate);

// g = clip * gradient + decay * w; m = beta1 * m + (1 - beta1) * g; v = beta2 * v + (1 - beta2) * g^2
// w = shrink * w - step_size * m / (sqrt(v) * v_correction + epsilon)
// Adam has shrink = 1; AdamW has decay = 0 and shrink = 1 - lr * its decay.
struct AdamRule {
  float clip, decay, shrink, beta1, beta2, epsilon;
  float step_size;     // lr / (1 - beta1^step)
  float v_correction;  // 1 / sqrt(1 - beta2^step)
};

struct AdamUpdate {
  AdamRule rule;
  In gradients;
  InOut weights, m, v;
  Out rounded;
};
DS_KERNEL(AdamUpdate);

// g = clip * gradient + decay * w; v = rho * v + (1 - rho) * g^2; delta = g * sqrt(u + epsilon) / sqrt(v + epsilon)
// u = rho * u + (1 - rho) * delta^2; w -= lr * delta
struct AdadeltaRule {
  float lr, clip, decay, rho, epsilon;

  DS_HOST_DEVICE void apply(float gradient, float& w, float& v, float& u) const {
    const float g = clip * gradient + decay * w;
    v = rho * v + (1 - rho) * g * g;
    const float delta = g * sqrtf(u + epsilon) / sqrtf(v + epsilon);
    u = rho * u + (1 - rho) * delta * delta;
    w -= lr * delta;
  }
};

struct AdadeltaUpdate {
  AdadeltaRule rule;
  In gradients;
  InOut weights, v, u;
  Out rounded;
};
DS_KERNEL(AdadeltaUpdate);

}  // namespace ds::kernels
