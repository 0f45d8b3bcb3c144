#include "models/whisper/architecture.h"

#include "models/whisper/network.h"

namespace ds {

void Whisper::describe_network(OptionList& list) {
  list.add("d-model", d_model, "Width of all layers; an even number").within(2, 16384);
  list.add("encoder-layers", encoder_layers, "Layers of the encoder").within(1, 100);
  list.add("encoder-attention-heads", encoder_attention_heads, "Heads of each; they divide --d-model").within(1, 256);
  list.add("encoder-ffn-dim", encoder_ffn_dim, "Hidden width of their feed-forward blocks").within(1, 65536);
  list.add("decoder-layers", decoder_layers, "Layers of the decoder").within(1, 100);
  list.add("decoder-attention-heads", decoder_attention_heads, "Heads of each; they divide --d-model").within(1, 256);
  list.add("decoder-ffn-dim", decoder_ffn_dim, "Hidden width of their feed-forward blocks").within(1, 65536);
  list.add("max-source-positions", max_source_positions, "Output frames of a window, to which each clip is padded")
      .within(4, 30000);
  list.add("max-target-positions", max_target_positions, "Most tokens of a window, with its prompt").within(12, 16384);
  list.add("dropout", dropout, "Dropout rate of the embeddings and of each block's output").within(0, 0.99);
  list.add("attention-dropout", attention_dropout, "Dropout rate of attention weights").within(0, 0.99);
  list.add("activation-dropout", activation_dropout, "Dropout rate inside the feed-forward blocks").within(0, 0.99);
}

void Whisper::describe(OptionList& list) {
  describe_network(list);
  list.add("is-multilingual", is_multilingual,
           "Whether its prompt names a language and a task, as all but .en models' does");
  list.add("language", language,
           "The code of the language to train and then expect; auto takes what the starting model hears");
  list.add_choice("task", task, {"transcribe", "translate"}, "Whether the texts are what is said, or that in English");
  list.add("suppress-tokens", suppress_tokens, "Tokens that it never writes").at_least(0);
  list.add("begin-suppress-tokens", begin_suppress_tokens, "Tokens that it never starts with").at_least(0);
  list.add("alignment-heads", alignment_heads,
           "Pairs of a decoder layer and a head that time the words; by default all of the upper half")
      .at_least(0);
}

Settings Whisper::defaults() const {
  return {{"features", "whisper-mel"}, {"optimizer", "adamw"},     {"beta2", "0.98"},
          {"weight-decay", "0"},       {"max-norm", "1"},          {"lr", "1e-3"},
          {"lr-schedule", "linear"},   {"warmup-fraction", "0.1"}, {"beam-width", "5"}};
}

// The rate is a fortieth of what each size was pretrained at. A clip's activations take 0.3 GB in the base size, 0.9 in
// the small one and 4 in the large one.
Settings Whisper::fine_tuning_defaults() const {
  const char* rate = d_model <= 384 ? "3.75e-5" : d_model <= 512 ? "2.5e-5" : d_model <= 768 ? "1.25e-5" : "5e-6";
  const char* passes = d_model <= 512 ? "1" : d_model <= 768 ? "4" : "8";
  return {{"lr", rate},
          {"epochs", "3"},
          {"batch-size", "8"},
          {"micro-batches", passes},
          {"recompute", d_model > 768 ? "true" : "false"}};
}

std::unique_ptr<Network> Whisper::build(const Scope& scope, const NetworkEnds& ends) const {
  if (d_model % 2 != 0) fail<UsageError>("--d-model must be even for the position codes, not {}", d_model);
  if (d_model % encoder_attention_heads != 0 || d_model % decoder_attention_heads != 0)
    fail<UsageError>("{} and {} attention heads do not both divide --d-model {}", encoder_attention_heads,
                     decoder_attention_heads, d_model);
  for (const std::vector<int>* tokens : {&suppress_tokens, &begin_suppress_tokens}) {
    for (const int id : *tokens) {
      if (id >= ends.classes)
        fail<UsageError>("token {} is to be suppressed, but there are {} labels", id, ends.classes);
    }
  }
  for (size_t i = 0; i < alignment_heads.size(); i += 2) {
    if (i + 1 == alignment_heads.size() || alignment_heads[i] >= decoder_layers ||
        alignment_heads[i + 1] >= decoder_attention_heads)
      fail<UsageError>("--alignment-heads must be pairs of one of {} layers and one of {} heads", decoder_layers,
                       decoder_attention_heads);
  }
  return std::make_unique<WhisperNetwork>(scope / "model", *this, ends);
}

}  // namespace ds
