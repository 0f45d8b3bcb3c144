#pragma once

#include <cstdint>
#include <span>

#include "engine/decode/hypothesis.h"
#include "engine/decode/step_decoder.h"

namespace ds {

// An opinion on which symbol comes next, formed on the host, with a state for each live hypothesis of a batch.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // Moves on to these hypotheses, on the terms of StepDecoder::step().
  virtual void advance(std::span<const Extension> rows) = 0;
  // Sets the log-probability that each of `symbols` follows a row. None is NaN, and none is above 0, but for
  // rounding, unless SearchRules::scores_can_rise.
  virtual void score(int32_t row, std::span<const int32_t> symbols, std::span<double> log_probs) = 0;
};

}  // namespace ds
