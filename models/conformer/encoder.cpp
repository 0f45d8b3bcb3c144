#include "models/conformer/encoder.h"

#include <cmath>

#include "engine/nn/sliding_window.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/slice_rows.h"

namespace ds::conformer {

Encoder::Encoder(const Scope& scope, const Options& options, int32_t bins)
    : chunking_(options.chunking),
      width_(options.hidden_size),
      subsampling_(scope / "subsampling", options, bins),
      input_scale_(options.scale_input ? std::sqrt(static_cast<float>(options.hidden_size)) : 1),
      input_dropout_(scope / "dropout", static_cast<float>(options.dropout)) {
  layers_.reserve(options.num_hidden_layers);
  for (int i = 0; i < options.num_hidden_layers; ++i) {
    const Storage output = i + 1 == options.num_hidden_layers ? Storage::both : Storage::wide;
    const Scope own = scope / "layers" / i;
    layers_.push_back({Block(own, options, output), LayerDrop(own, options.layerdrop)});
  }
}

Var Encoder::subsample(Context& ctx, const Var& features) const {
  return epilogue(ctx, ctx.recomputable(features, std::cref(subsampling_)),
                  {.dropout = input_dropout_, .scale = input_scale_});
}

Var Encoder::codes_for(Context& ctx, const Var& x) const {
  const int32_t longest = chunking_.given() ? chunking_.seen_frames() : x.layout()->longest();
  const auto make_codes = [&] { return distance_codes(ctx, longest, width_); };
  const bool keeps_codes = 2 * longest - 1 <= MultiHeadAttention::kMostKeptDistances;
  return keeps_codes ? subsampling_.output_weight().derived(2 * longest - 1, make_codes) : make_codes();
}

Var Encoder::operator()(Context& ctx, const Var& features) const {
  Var x = subsample(ctx, features);
  const Var codes = codes_for(ctx, x);
  for (const Layer& layer : layers_) {
    x = layer.skip(ctx, x,
                   [&layer, codes](Context& c, const Var& input) { return layer.block(c, input, codes, nullptr); });
  }
  return x;
}

// A subsampled frame needs no input past its own stride, so only the end of its chunk is waited for.
class Encoder::Streaming final : public NetworkStream {
 public:
  Streaming(const Encoder& encoder, Context::Block head)
      : encoder_(encoder),
        head_(std::move(head)),
        subsampling_({.stride = stride(), .before = stride() - 1, .after = stride() - 1},
                     [&encoder](Context& ctx, const Var& x) { return encoder.subsample(ctx, x); }),
        memories_(encoder.layers_.size()) {}

  int32_t stride() const override { return encoder_.subsampling_.factor(); }
  int32_t future_frames() const override { return encoder_.chunking_.frames * stride() - 1; }

  Tensor advance(Context& ctx, const Tensor& features, bool last) override {
    if (!waiting_.defined()) waiting_ = Var(ctx.empty({0, encoder_.width_}));
    if (const Var more = subsampling_.advance(ctx, Var(features), last); more.defined())
      waiting_ = concat_rows(ctx, {waiting_, more});
    const int64_t frames = waiting_.rows(), ready = last ? frames : frames - frames % encoder_.chunking_.frames;
    Var x(slice_rows(ctx, waiting_, 0, ready).value(), make_layout({static_cast<int32_t>(ready)}));
    waiting_ = slice_rows(ctx, waiting_, ready, frames - ready);
    if (ready > 0) {
      const Var codes = encoder_.codes_for(ctx, x);
      for (size_t i = 0; i < memories_.size(); ++i) x = encoder_.layers_[i].block(ctx, x, codes, &memories_[i]);
    }
    return head_(ctx, x).value();
  }

 private:
  const Encoder& encoder_;
  Context::Block head_;
  SlidingWindow subsampling_;
  Var waiting_;  // the start of a chunk
  std::vector<BlockMemory> memories_;
};

std::string Encoder::why_not_streaming() const {
  return chunking_.given() ? "" : "its attention looks at the whole utterance";
}

std::unique_ptr<NetworkStream> Encoder::start_streaming(Context::Block head) const {
  return chunking_.given() ? std::make_unique<Streaming>(*this, std::move(head)) : nullptr;
}

}  // namespace ds::conformer
