#pragma once

#include <memory>
#include <vector>

#include "engine/model/recognition_network.h"
#include "engine/nn/layer_drop.h"
#include "models/conformer/subsampling.h"

namespace ds::conformer {

// Subsampling and Conformer blocks, under the names of transformers' ParakeetEncoder.
class Encoder {
 public:
  Encoder(const Scope& scope, const Options& options, int32_t bins);

  int32_t output_frames(int32_t input_frames) const { return subsampling_.output_frames(input_frames); }
  // [frames, bins] -> [output frames, hidden size]
  Var operator()(Context& ctx, const Var& features) const;

  // As a RecognitionNetwork's. The stream gives what `head` makes of the encoder's frames.
  std::string why_not_streaming() const;
  std::unique_ptr<NetworkStream> start_streaming(Context::Block head) const;

 private:
  class Streaming;
  struct Layer {
    Block block;
    LayerDrop skip;
  };

  Var subsample(Context& ctx, const Var& features) const;
  Var codes_for(Context& ctx, const Var& x) const;

  Chunking chunking_;
  int64_t width_;
  Subsampling subsampling_;
  float input_scale_;
  Dropout input_dropout_;
  std::vector<Layer> layers_;
};

}  // namespace ds::conformer
