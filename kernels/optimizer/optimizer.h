// Kernels over the flat buffers that hold all parameters, gradients and optimiser state.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

// Accumulated in f64, so that it overflows only if an element is infinite.
struct SumOfSquares {
  In x;
  Out sum;  // f64 [1]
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
};
DS_KERNEL(AdamUpdate);

}  // namespace ds::kernels
