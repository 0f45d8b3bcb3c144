#pragma once

#include <optional>
#include <vector>

#include "engine/nn/rnn.h"
#include "engine/nn/vgg.h"
#include "models/hybrid/architecture.h"

namespace ds::hybrid {

// [frames, bins] -> [output frames, eprojs]
class Encoder {
 public:
  Encoder(const Scope& scope, const Hybrid& options, int32_t bins);

  int32_t output_frames(int32_t input_frames) const;
  Var operator()(Context& ctx, const Var& features) const;

 private:
  // Its parts run in this order.
  struct Layer {
    Rnn rnn;
    int32_t stride;
    std::optional<Linear> projection;
    std::optional<Dropout> dropout;
    bool squashed;
  };

  int32_t input_stride_ = 1;
  std::optional<Vgg> vgg_;
  std::vector<Layer> layers_;
};

}  // namespace ds::hybrid
