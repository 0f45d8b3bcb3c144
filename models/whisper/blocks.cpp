#include "models/whisper/blocks.h"

namespace ds::whisper {

AttentionBranch::AttentionBranch(const Scope& layer, const std::string& name, const Whisper& options, int32_t heads,
                                 AttentionSpec::Form form)
    : norm(layer / (name + "_layer_norm"), options.d_model),
      attention(layer / name, {.form = form, .width = options.d_model, .heads = heads, .key_bias = Bias::no},
                Dropout(layer / name / "weights", static_cast<float>(options.attention_dropout))),
      dropout(layer / name / "dropout", static_cast<float>(options.dropout)) {}

FeedForwardBranch::FeedForwardBranch(const Scope& layer, const Whisper& options, int64_t hidden)
    : norm(layer / "final_layer_norm", options.d_model),
      feed_forward(layer,
                   {.width = options.d_model,
                    .hidden = hidden,
                    .activation = Activation::gelu,
                    .hidden_dropout = Dropout(layer / "activation", static_cast<float>(options.activation_dropout)),
                    .widen_name = "fc1",
                    .narrow_name = "fc2"}),
      dropout(layer / "dropout", static_cast<float>(options.dropout)) {}

}  // namespace ds::whisper
