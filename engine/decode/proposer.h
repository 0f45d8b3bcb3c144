// Which symbols a step of the beam search considers at all.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/decode/logit_rules.h"
#include "engine/ops/top_k.h"

namespace ds {

class Proposer {
 public:
  virtual ~Proposer() = default;

  // Moves on to these hypotheses, on the terms of StepDecoder::step().
  virtual void advance(std::span<const Extension> rows) = 0;
  // Sets the symbols that may follow a row, and their log-probabilities.
  virtual void propose(int32_t row, std::vector<int32_t>& symbols, std::vector<float>& log_probs) const = 0;
};

// For a search without a decoder. It has no opinion.
class EverySymbol final : public Proposer {
 public:
  explicit EverySymbol(int32_t count) : count_(count) {}

  void advance(std::span<const Extension> /*rows*/) override {}
  void propose(int32_t row, std::vector<int32_t>& symbols, std::vector<float>& log_probs) const override;

 private:
  int32_t count_;
};

struct Shortlist {
  std::vector<std::unique_ptr<LogitRule>> rules;  // applied in order
  int32_t length = 1;
  int32_t extra = -1;  // a symbol that is proposed whatever its rank, if any
};

// A decoder's favourites. They are chosen on the device, and only they come to the host.
class DecoderFavourites final : public Proposer {
 public:
  DecoderFavourites(Context& ctx, std::unique_ptr<StepDecoder> decoder, Shortlist shortlist);

  void advance(std::span<const Extension> rows) override;
  void propose(int32_t row, std::vector<int32_t>& symbols, std::vector<float>& log_probs) const override;

 private:
  Context& ctx_;
  std::unique_ptr<StepDecoder> decoder_;
  Shortlist shortlist_;
  Favourites favourites_;
  std::vector<float> of_extra_;  // [rows]
};

}  // namespace ds
