#pragma once

#include <array>
#include <string>

#include "engine/nn/layers.h"
#include "engine/ops/max_pool.h"

namespace ds {

struct VggOptions {
  std::array<std::string, 4> names;  // of the convolutions
  std::array<int32_t, 2> channels = {64, 128};
  OddEdge edge = OddEdge::dropped;
  bool time_first = false;  // kernels are stored [out, in, time, frequency], as
                            // ESPnet has them
};

// Twice: two 3 x 3 convolutions, each with a ReLU, and a 2 x 2 pool. An output
// frame is [channels, bins].
class Vgg {
 public:
  Vgg(const Scope& scope, int32_t bins, const VggOptions& options);

  int32_t width() const;
  int32_t output_frames(int32_t input_frames) const;
  Var operator()(Context& ctx, const Var& x, Storage storage = Storage::wide) const;

 private:
  struct Convolution {
    ConvShape shape;
    const Parameter *weight, *bias;
  };

  OddEdge edge_;
  bool time_first_;
  std::array<Convolution, 4> convolutions_;
};

}  // namespace ds
