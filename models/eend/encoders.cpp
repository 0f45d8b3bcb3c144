#include "models/eend/encoders.h"

#include "engine/nn/feed_forward.h"
#include "engine/nn/multi_head_attention.h"
#include "engine/nn/rnn.h"

namespace ds {
namespace {

// torch.nn.TransformerEncoderLayer, which normalises after each residual sum.
class AttentionLayer {
 public:
  AttentionLayer(const Scope& scope, const Eend& o)
      : attend_(scope / "self_attn", {.form = AttentionSpec::Form::packed, .width = o.hidden_size, .heads = o.heads},
                Dropout(scope / "self_attn", static_cast<float>(o.dropout))),
        norm1_(scope / "norm1", o.hidden_size),
        feed_forward_(scope, {.width = o.hidden_size,
                              .hidden = o.feed_forward_size,
                              .hidden_dropout = Dropout(scope / "dropout", static_cast<float>(o.dropout))}),
        norm2_(scope / "norm2", o.hidden_size),
        drop1_(scope / "dropout1", static_cast<float>(o.dropout)),
        drop2_(scope / "dropout2", static_cast<float>(o.dropout)) {}

  Var operator()(Context& ctx, const Var& input) const {
    const Var x = attend_(ctx, input, add_and_norm(drop1_, input, norm1_));
    return feed_forward_(ctx, x, add_and_norm(drop2_, x, norm2_));
  }

 private:
  MultiHeadAttention attend_;
  LayerNorm norm1_;
  FeedForward feed_forward_;
  LayerNorm norm2_;
  Dropout drop1_, drop2_;
};

// It has no positional code, so it treats its frames as a set.
class AttentionEncoder final : public FrameEncoder {
 public:
  AttentionEncoder(const Scope& scope, const Eend& o, int32_t inputs)
      : width_(o.hidden_size),
        project_(scope / "encoder", inputs, width_, Bias::yes),
        norm_(scope / "encoder_norm", width_) {
    for (int i = 0; i < o.layers; ++i) layers_.emplace_back(scope / "transformer_encoder.layers" / i, o);
  }

  int32_t width() const override { return width_; }
  Var operator()(Context& ctx, const Var& features) const override {
    Var x =
        project_(ctx, epilogue(ctx, features, {.storage = Storage::narrow}), {.norm = norm_, .storage = Storage::both});
    for (const AttentionLayer& layer : layers_) x = ctx.recomputable(x, std::cref(layer));
    return x;
  }

 private:
  int32_t width_;
  Linear project_;
  LayerNorm norm_;
  std::vector<AttentionLayer> layers_;
};

// A bidirectional torch.nn.LSTM.
class LstmEncoder final : public FrameEncoder {
 public:
  LstmEncoder(const Scope& scope, const Eend& o, int32_t inputs) : width_(2 * o.hidden_size) {
    for (int i = 0; i < o.lstm_layers; ++i) {
      const kernels::RnnShape shape{.cell = RnnCell::lstm,
                                    .inputs = i == 0 ? inputs : width_,
                                    .hidden = o.hidden_size,
                                    .directions = 2,
                                    .output = RnnOutput::side_by_side};
      const Storage storage = i + 1 == o.lstm_layers ? Storage::both : Storage::narrow;
      layers_.push_back({Dropout(scope / "dropout" / i, i == 0 ? 0 : static_cast<float>(o.lstm_dropout)),
                         Rnn(scope, shape, i, storage)});
    }
  }

  int32_t width() const override { return width_; }
  Var operator()(Context& ctx, const Var& features) const override {
    Var x = epilogue(ctx, features, {.storage = Storage::narrow});
    for (const Layer& layer : layers_) x = ctx.recomputable(layer.drop(ctx, x), std::cref(layer.lstm));
    return x;
  }

 private:
  struct Layer {
    Dropout drop;
    Rnn lstm;
  };

  int32_t width_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<FrameEncoder> make_frame_encoder(const Scope& scope, const Eend& options, int32_t inputs) {
  if (options.encoder == EendEncoder::blstm) return std::make_unique<LstmEncoder>(scope / "blstm", options, inputs);
  return std::make_unique<AttentionEncoder>(scope, options, inputs);
}

}  // namespace ds
