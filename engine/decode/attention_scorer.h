#pragma once

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "engine/decode/scorer.h"

namespace ds {

class AttentionScorer final : public Scorer {
 public:
  AttentionScorer(std::unique_ptr<StepDecoder> decoder, int32_t classes)
      : decoder_(std::move(decoder)), classes_(classes) {}

  void advance(std::span<const Extension> rows) override { log_probs_ = decoder_->step(rows); }

  void score(int32_t row, std::span<const int32_t> symbols, std::span<double> log_probs) override {
    for (size_t i = 0; i < symbols.size(); ++i) {
      const float log_prob = log_probs_[row * classes_ + symbols[i]];
      log_probs[i] = std::isfinite(log_prob) ? log_prob : kImpossible;
    }
  }

 private:
  std::unique_ptr<StepDecoder> decoder_;
  int64_t classes_;
  std::vector<float> log_probs_;
};

}  // namespace ds
