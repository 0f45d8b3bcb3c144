#pragma once

#include <optional>
#include <vector>

#include "engine/nn/vgg.h"
#include "models/transformer/architecture.h"

namespace ds::transformer {

// The convolutions that --feat_extractor names, if any. An output frame is [channels, bins].
class FrontEnd {
 public:
  FrontEnd(const Scope& scope, const Transformer& options, int32_t bins);

  int32_t width() const { return width_; }
  int32_t output_frames(int32_t input_frames) const;
  Var operator()(Context& ctx, const Var& features) const;

 private:
  struct EmbBlock {
    Conv2d conv;
    BatchNorm norm;
  };

  std::optional<Vgg> vgg_;
  std::vector<EmbBlock> emb_;
  int32_t width_;
};

}  // namespace ds::transformer
