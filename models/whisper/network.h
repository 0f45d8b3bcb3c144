#pragma once

#include "engine/model/recognition_network.h"
#include "models/whisper/decoder.h"
#include "models/whisper/encoder.h"
#include "models/whisper/special_tokens.h"

namespace ds {
namespace whisper {

// All that a search needs.
struct Parts {
  Whisper options;
  const data::Labels& labels;
  SpecialTokens tokens;
  Encoder encoder;
  Decoder decoder;
};

}  // namespace whisper

class WhisperNetwork final : public RecognitionNetwork {
 public:
  WhisperNetwork(const Scope& scope, const Whisper& options, const NetworkEnds& ends);

  int32_t output_frames(int32_t input_frames) const override {
    return input_frames > 0 ? parts_.options.max_source_positions : 0;
  }
  int32_t window_frames() const override { return parts_.encoder.window_frames(); }
  std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const override;
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const override;
  void warm_up(Context& ctx, const NetworkOutput& output) const override;

  std::unique_ptr<Search> search(const DecodeOptions& options) const override;
  std::unique_ptr<TextAligner> aligner(int32_t space) const override;
  bool gives_log_probs() const override { return false; }
  bool times_words() const override { return true; }
  bool takes_prompts() const override { return true; }
  bool is_told_language() const override { return parts_.tokens.has_languages(); }

 private:
  // A target may start with its language, which then takes the place of the run's.
  std::vector<int32_t> prefix_of(std::span<const int32_t> target) const;
  std::span<const int32_t> text_of(std::span<const int32_t> target) const;
  std::span<const int32_t> as_it_is_written(std::span<const int32_t> target) const;

  whisper::Parts parts_;
  std::vector<int32_t> prefix_;  // of a text that it is trained on or gives a loss for
};

}  // namespace ds
