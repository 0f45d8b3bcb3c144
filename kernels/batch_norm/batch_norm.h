// BatchNorm over the rows of x [rows, channels]: y = (x - mean) * rstd * weight + bias, rstd = 1 / sqrt(var + epsilon).
// Each direction first reduces its rows to f64 sums and then applies them, so that the sums of several devices can be
// added in between. On a GPU, x, y and their gradients may have 16 bits, and an activation may follow in the same pass.
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels {

// sums = [sum of x per channel, sum of x^2 per channel, rows]
struct BatchNormSums {
  In x;
  Out sums;  // f64 [2 * channels + 1]
};
DS_KERNEL(BatchNormSums);

// With `sums` (training): the batch's mean and biased variance, and running += momentum * (batch - running), where the
// variance is unbiased. Fewer than two rows leave the running values as they were. Without: the running values.
struct BatchNormMoments {
  float epsilon, momentum;
  In sums;                          // optional
  InOut running_mean, running_var;  // [channels]; only read without sums
  Out moments;                      // [2, channels]: mean, rstd
};
DS_KERNEL(BatchNormMoments);

struct BatchNormForward {
  In x, moments, weight, bias;
  Out y;
  Out narrow_y;  // optional, on a GPU: y again, in 16 bits
  Activation activation = Activation::none;
};
DS_KERNEL(BatchNormForward);

// With n = (x - mean) * rstd: sums = [sum of dy per channel, sum of dy * n per channel, rows].
struct BatchNormGradientSums {
  In x, moments, weight, bias, dy;
  Out sums;              // f64 [2 * channels + 1]
  InOut dweight, dbias;  // the same two sums, added into
  Activation activation = Activation::none;
};
DS_KERNEL(BatchNormGradientSums);

// dx = weight * rstd * (dy - mean of dy - n * mean of (dy * n)), the means taken from `sums`.
struct BatchNormBackward {
  In x, moments, weight, bias, dy, sums;
  Out dx;
  Activation activation = Activation::none;
};
DS_KERNEL(BatchNormBackward);

}  // namespace ds::kernels
