// The transforms of Winograd's F(4 x 4, 3 x 3), which evaluates a convolution's polynomials at six points on each axis.
// A tile is 4 x 4 outputs, of frames by bins, and the 6 x 6 inputs under them. Each pair of points makes a plane.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/matrix.h"

namespace ds::kernels::cpu::winograd {

constexpr int kOutputs = 4, kTaps = 3, kPoints = kOutputs + kTaps - 1, kPlanes = kPoints * kPoints;

// The points are 0, kNear, -kNear, kFar, -kFar and infinity. These round less than the usual 1 and 2, and their powers
// are exact in f32.
constexpr float kNear = 0.625F, kFar = 1.5F;

struct Tile {
  int64_t first;       // the first output's row * bins + bin
  Range frames, bins;  // of the whole sequence, counted from the first output
};

// [planes, tiles, channels], where the channels may be cut into panels.
struct Planes {
  float* data;
  int64_t plane_stride, tile_stride;
  int64_t panel_cols, panel_stride;

  float* at(int64_t tile, int64_t channel) const {
    return data + tile * tile_stride + channel / panel_cols * panel_stride + channel % panel_cols;
  }
};

// An image is [rows * bins, channels], in whole vectors of channels. Tile i goes to or comes from place i of the
// planes.
struct Transforms {
  void (*from_inputs)(ConstMatrix image, const Tile* tiles, int64_t count, const Planes& to);
  // The transpose of to_outputs.
  void (*from_outputs)(ConstMatrix image, const Tile* tiles, int64_t count, const Planes& to);
  // `bias` may be null.
  void (*to_outputs)(const Planes& from, const Tile* tiles, int64_t count, const float* bias, Matrix image);
};

const Transforms& transforms();

}  // namespace ds::kernels::cpu::winograd
