#include "models/transformer/architecture.h"

#include "models/transformer/network.h"

namespace ds {

void Transformer::describe(OptionList& list) {
  const auto decodes = [this] { return mtlalpha < 1; };
  list.add_choice("feat_extractor", feat_extractor, {"none", "vgg_cnn", "emb_cnn"},
                  "Convolutions before the encoder: vgg_cnn keeps a quarter of the frames, emb_cnn half");
  list.add("vgg-channels", vgg_channels, "Channels of the first and of the second pair of convolutions")
      .within(1, 4096)
      .only_with("--feat_extractor vgg_cnn", [this] { return feat_extractor == FeatExtractor::vgg_cnn; });
  list.add("num-layers", num_layers, "Layers of the encoder, and of the decoder").within(1, 100);
  list.add("num-heads", num_heads, "Heads of each attention").within(1, 256);
  list.add("dim-model", dim_model, "Width of the layers and of the embedding; an even number").within(2, 16384);
  list.add("dim-key", dim_key, "Width of one head's queries and keys").within(1, 256);
  list.add("dim-value", dim_value, "Width of one head's values").within(1, 256);
  list.add("dim-inner", dim_inner, "Hidden width of each feed-forward block").within(1, 65536);
  list.add("emb_trg_sharing", emb_trg_sharing, "Use the embedding as the decoder's output weights too")
      .only_with("--mtlalpha below 1", decodes);
  list.add("dropout", dropout, "Dropout rate of attention weights, block outputs and the embedding").within(0, 0.99);
  list.add("label-smoothing", label_smoothing, "Share of the decoder's target that is spread over all labels")
      .within(0, 0.5)
      .only_with("--mtlalpha below 1", decodes);
  list.add("mtlalpha", mtlalpha, "Weight of a CTC loss on the encoder; 0 has no CTC output and 1 no decoder")
      .within(0, 1);
}

Settings Transformer::defaults() const {
  return {{"optimizer", "adam"}, {"beta1", "0.9"},      {"beta2", "0.98"},       {"eps", "1e-9"},
          {"weight-decay", "0"}, {"max-norm", "0"},     {"lr-schedule", "noam"}, {"warmup-steps", "4000"},
          {"min-lr", "1e-5"},    {"search", "end2end"}, {"beam-width", "3"}};
}

// The peer scales its schedule by the width of the encoder's input, not by that of its layers.
int32_t Transformer::noam_width(int32_t feature_width) const {
  ParameterStore unused;
  return transformer::FrontEnd(Scope(unused), *this, feature_width).width();
}

Settings Transformer::fine_tuning_defaults() const {
  return {{"lr", "5e-5"},        {"epochs", "10"},           {"lr-schedule", "linear"},
          {"warmup-steps", "0"}, {"warmup-fraction", "0.1"}, {"min-lr", "0"},
          {"max-norm", "5"}};
}

std::unique_ptr<Network> Transformer::build(const Scope& scope, const NetworkEnds& ends) const {
  if (dim_model % 2 != 0) fail<UsageError>("--dim-model must be even for the position codes, not {}", dim_model);
  const auto glorot_matrices = [](const std::string& /*name*/, const Shape& shape, const Init& proposed) {
    return shape.size() > 1 ? Init::glorot_for(shape) : proposed;
  };
  return std::make_unique<TransformerNetwork>(scope.with_init(glorot_matrices), *this, ends);
}

}  // namespace ds
