#pragma once

#include <optional>
#include <vector>

#include "engine/model/ctc_network.h"
#include "engine/nn/layers.h"
#include "engine/nn/rnn.h"
#include "models/deepspeech2/architecture.h"

namespace ds {

// Convolutions, recurrent layers with BatchNorm between them, and a CTC output, under deepspeech.pytorch's names.
class DeepSpeech2Network final : public CtcNetwork {
 public:
  DeepSpeech2Network(const Scope& scope, const DeepSpeech2& options, const std::vector<ConvShape>& convs,
                     const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override;
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;
  std::string why_not_streaming() const override;
  std::unique_ptr<NetworkStream> start_streaming() const override;

  // The scores before the softmax, of NetworkOutput::encoded.
  Var classify(Context& ctx, const Var& x) const { return output_(ctx, output_bridge_(ctx, x, Storage::narrow)); }

 private:
  class Streaming;

  struct ConvBlock {
    Var operator()(Context& ctx, const Var& x) const;

    Conv2d conv;
    BatchNorm norm;
  };
  // Prepares one recurrent layer's output for the layer after it.
  struct Bridge {
    Bridge(const Scope& scope, const DeepSpeech2& options);
    Var operator()(Context& ctx, const Var& x, Storage storage) const { return drop(ctx, norm(ctx, x, storage)); }

    BatchNorm norm;
    Dropout drop;
  };
  struct RnnBlock {
    Var input(Context& ctx, const Var& x) const { return bridge ? (*bridge)(ctx, x, Storage::both) : x; }

    std::optional<Bridge> bridge;
    Rnn rnn;
  };

  static std::vector<ConvBlock> make_convs(const Scope& scope, const std::vector<ConvShape>& shapes);
  static std::vector<RnnBlock> make_rnns(const Scope& scope, const DeepSpeech2& options, int32_t inputs);

  Var channels_first(Context& ctx, const Var& x) const;
  Var look_ahead(Context& ctx, const Var& x) const;
  Var encode(Context& ctx, const Var& features) const;

  std::vector<ConvBlock> convs_;
  std::vector<RnnBlock> rnns_;
  std::optional<Lookahead> lookahead_;
  Bridge output_bridge_;
  Linear output_;
  int32_t lookahead_context_;
};

}  // namespace ds
