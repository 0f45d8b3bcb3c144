#include "models/conformer/network.h"

#include <cmath>

#include "engine/ops/ctc_loss.h"

namespace ds {

auto ConformerNetwork::make_layers(const Scope& scope, const Conformer& options) -> std::vector<Layer> {
  std::vector<Layer> layers;
  layers.reserve(options.num_hidden_layers);
  for (int i = 0; i < options.num_hidden_layers; ++i) {
    const Storage output = i + 1 == options.num_hidden_layers ? Storage::both : Storage::wide;
    layers.push_back({conformer::Block(scope / i, options, output), LayerDrop(scope / i, options.layerdrop)});
  }
  return layers;
}

ConformerNetwork::ConformerNetwork(const Scope& scope, const Conformer& options, const NetworkEnds& ends)
    : CtcNetwork(ends),
      subsampling_(scope / "encoder.subsampling", options, ends.feature_width),
      input_scale_(options.scale_input ? std::sqrt(static_cast<float>(options.hidden_size)) : 1),
      input_dropout_(scope / "encoder.dropout", static_cast<float>(options.dropout)),
      layers_(make_layers(scope / "encoder.layers", options)),
      output_(scope.per_label() / "ctc_head", options.hidden_size, ends.classes, Bias::yes, Linear::Stored::conv1d) {}

std::string ConformerNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  return why_unfit_for_ctc(output_frames(input_frames), target, "use subwords or --subsampling-factor 4");
}

NetworkOutput ConformerNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  Var x = epilogue(ctx, ctx.recomputable(features, std::cref(subsampling_)),
                   {.dropout = input_dropout_, .scale = input_scale_});
  const int32_t longest = x.layout()->longest();
  const auto make_codes = [&] { return conformer::distance_codes(ctx, longest, x.cols()); };
  const bool keeps_codes = 2 * longest - 1 <= MultiHeadAttention::kMostKeptDistances;
  const Var codes = keeps_codes ? output_.weight().derived(2 * longest - 1, make_codes) : make_codes();
  for (const Layer& layer : layers_) {
    x = layer.skip(ctx, x, [&layer, codes](Context& c, const Var& input) { return layer.block(c, input, codes); });
  }
  return output_of(ctx, x, output_(ctx, x), targets);
}

}  // namespace ds
