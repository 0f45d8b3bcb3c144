#pragma once

#include <string>
#include <vector>

#include "engine/model/network.h"

namespace ds {

// OpenAI's Whisper. The options have the names of transformers' two configurations, and the defaults of its tiny size.
class Whisper final : public Architecture {
 public:
  enum class Task { transcribe, translate };

  int d_model = 384;
  int encoder_layers = 4, encoder_attention_heads = 6, encoder_ffn_dim = 1536;
  int decoder_layers = 4, decoder_attention_heads = 6, decoder_ffn_dim = 1536;
  int max_source_positions = 1500, max_target_positions = 448;
  double dropout = 0, attention_dropout = 0, activation_dropout = 0;

  bool is_multilingual = true;
  std::string language = "auto";
  Task task = Task::transcribe;
  std::vector<int> suppress_tokens, begin_suppress_tokens;
  std::vector<int> alignment_heads;  // a layer and a head for each

  std::string name() const override { return "whisper"; }
  LabelScheme label_scheme() const override { return LabelScheme::pad_start_end; }
  bool reports_accuracy() const override { return true; }
  bool writes_prose() const override { return true; }
  void describe(OptionList& list) override;
  // Those that config.json holds.
  void describe_network(OptionList& list);
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  int32_t noam_width(int32_t /*feature_width*/) const override { return d_model; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
