// With the mean and deviation of all frames of a sequence and all channels of a group:
//   normalized = (x - mean) * inverse_deviation,  y = normalized * weight + bias
// and, with g = dy * weight and means over the same elements:
//   dx = (g - mean of g - normalized * mean of (g * normalized)) * inverse_deviation
// On a GPU, x, y and the gradient may have 16 bits, and an activation may follow in the same pass.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"
#include "kernels/conv1d/conv1d.h"

namespace ds::kernels {

struct GroupNormForward {
  int32_t groups;
  const Layout& layout;
  In x;             // [frames, channels]
  In weight, bias;  // [channels]
  Out moments;      // [sequences, 2 * channels]: the mean of each channel's group, then the inverse deviation
  Out y;            // may be x
  Activation activation = Activation::none;
  // Optional: a convolution that is yet to give x, which is y. It may be computed twice and never stored.
  const Conv1dForward* source = nullptr;
};
DS_KERNEL(GroupNormForward);

// The sources that a CPU takes. With one, y may have 16 bits and an activation there too.
constexpr int64_t kLongestSourceWindow = 16;
constexpr bool suits_cpu_group_norm(const Conv1dShape& source) {
  return source.window_size() <= kLongestSourceWindow && source.groups == 1 && source.pad_before == 0 &&
         source.pad_after == 0;
}

struct GroupNormBackward {
  int32_t groups;
  const Layout& layout;
  In x, weight, bias, moments;
  InOut gradient;        // dy, which becomes dx
  InOut dweight, dbias;  // added into
  Activation activation = Activation::none;
};
DS_KERNEL(GroupNormBackward);

// The small step between a pass's two sweeps over one sequence. `sums` is [2, channels] of sums over its frames, and
// each result is [2, channels] too. A call serves one group.
struct SequenceGroups {
  int64_t frames, channels, group_size;

  // From the sums of x and of its squares.
  DS_HOST_DEVICE void set_moments(int64_t group, const double* sums, float* moments) const {
    constexpr double kEpsilon = 1e-5;
    const double mean = mean_of(group, sums, nullptr);
    const double variance = mean_of(group, sums + channels, nullptr) - mean * mean;
    spread(group, mean, moments);
    spread(group, 1 / sqrt((variance < 0 ? 0 : variance) + kEpsilon), moments + channels);
  }

  // From the sums of dy and of dy * normalized: the two means in dx.
  DS_HOST_DEVICE void set_gradient_means(int64_t group, const double* sums, const float* weight, float* means,
                                         float* dweight, float* dbias) const {
    spread(group, mean_of(group, sums, weight), means);
    spread(group, mean_of(group, sums + channels, weight), means + channels);
    for (int64_t c = group * group_size; c < (group + 1) * group_size; ++c) {
      dbias[c] += static_cast<float>(sums[c]);
      dweight[c] += static_cast<float>(sums[channels + c]);
    }
  }

  DS_HOST_DEVICE double mean_of(int64_t group, const double* sums, const float* weight) const {
    double total = 0;
    for (int64_t c = group * group_size; c < (group + 1) * group_size; ++c)
      total += weight != nullptr ? sums[c] * weight[c] : sums[c];
    return frames > 0 ? total / static_cast<double>(frames * group_size) : 0;
  }

  DS_HOST_DEVICE void spread(int64_t group, double value, float* row) const {
    for (int64_t c = group * group_size; c < (group + 1) * group_size; ++c) row[c] = static_cast<float>(value);
  }
};

}  // namespace ds::kernels
