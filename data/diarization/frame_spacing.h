#pragma once

#include <cstdint>

namespace ds::data {

// Frame g is computed from `span` samples that start at g * stride. It stands for the `stride` in their middle.
struct FrameSpacing {
  int32_t stride = 1, span = 1;

  int32_t frames_in(int64_t samples) const {
    return samples < span ? 0 : static_cast<int32_t>((samples - span) / stride + 1);
  }
  int64_t start_of(int64_t frame) const { return frame * stride + (span - stride) / 2; }
  int64_t middle_of(int64_t frame) const { return frame * stride + span / 2; }
};

}  // namespace ds::data
