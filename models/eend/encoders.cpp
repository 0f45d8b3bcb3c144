#include "models/eend/encoders.h"

#include "engine/nn/layers.h"
#include "engine/nn/rnn.h"
#include "engine/ops/attention.h"
#include "engine/ops/linear.h"

namespace ds {
namespace {

// torch.nn.MultiheadAttention on a single input.
class SelfAttention {
 public:
  SelfAttention(const Scope& scope, const Eend& o)
      : name_(scope.path()),
        heads_(o.heads),
        dropout_(static_cast<float>(o.dropout)),
        in_weight_(scope.weight("in_proj_weight", {3 * o.hidden_size, o.hidden_size},
                                Init::glorot_for({3 * o.hidden_size, o.hidden_size}))),
        in_bias_(scope.weight("in_proj_bias", {3 * o.hidden_size}, Init::constant(0))),
        out_(scope / "out_proj", o.hidden_size, o.hidden_size, Bias::yes) {}

  Var operator()(Context& ctx, const Var& x, const Epilogue& then) const {
    const Var heads = self_attention(ctx, linear(ctx, x, in_weight_.var(), in_bias_.var()),
                                     {.heads = heads_, .dropout = dropout_, .layer_name = name_});
    return out_(ctx, heads, then);
  }

 private:
  std::string name_;
  int32_t heads_;
  float dropout_;
  const Parameter &in_weight_, &in_bias_;
  Linear out_;
};

// torch.nn.TransformerEncoderLayer, which normalises after each residual sum.
class AttentionLayer {
 public:
  AttentionLayer(const Scope& scope, const Eend& o)
      : attend_(scope / "self_attn", o),
        norm1_(scope / "norm1", o.hidden_size),
        linear1_(scope / "linear1", o.hidden_size, o.feed_forward_size, Bias::yes),
        linear2_(scope / "linear2", o.feed_forward_size, o.hidden_size, Bias::yes),
        norm2_(scope / "norm2", o.hidden_size),
        drop1_(scope / "dropout1", static_cast<float>(o.dropout)),
        drop_inner_(scope / "dropout", static_cast<float>(o.dropout)),
        drop2_(scope / "dropout2", static_cast<float>(o.dropout)) {}

  Var operator()(Context& ctx, const Var& input) const {
    const Var x = norm1_(ctx, attend_(ctx, input, {.dropout = drop1_}), input);
    const Var hidden = linear1_(ctx, x, {.activation = Activation::relu, .dropout = drop_inner_});
    return norm2_(ctx, linear2_(ctx, hidden, {.dropout = drop2_}), x);
  }

 private:
  SelfAttention attend_;
  LayerNorm norm1_;
  Linear linear1_, linear2_;
  LayerNorm norm2_;
  Dropout drop1_, drop_inner_, drop2_;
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
    Var x = norm_(ctx, project_(ctx, features));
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
      layers_.push_back(
          {Dropout(scope / "dropout" / i, i == 0 ? 0 : static_cast<float>(o.lstm_dropout)), Rnn(scope, shape, i)});
    }
  }

  int32_t width() const override { return width_; }
  Var operator()(Context& ctx, const Var& features) const override {
    Var x = features;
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
