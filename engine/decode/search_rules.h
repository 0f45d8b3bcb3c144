// All that tells one search from another.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "engine/decode/options/decode_options.h"

namespace ds {

// For one utterance. A step adds one symbol to each hypothesis.
struct SearchRules {
  // What becomes of the hypotheses of the last step.
  enum class AtLimit { given_an_end, kept };

  int32_t width = 1, nbest = 1;
  // Whether a hypothesis that ends takes a place in the beam. If not, it counts if it beats the beam's worst.
  bool ends_compete = true;
  int32_t max_steps = 0;
  AtLimit at_limit = AtLimit::given_an_end;
  // A hypothesis that finishes sooner does not count, nor one that chooses to end later.
  int32_t min_steps = 0, max_steps_to_end = std::numeric_limits<int32_t>::max();
  // Stop when the latest hypotheses to finish are all far below the best.
  bool detects_end = false;
  // As they do with a language model or boosts. Then no live hypothesis can be ruled out by its score.
  bool scores_can_rise = false;

  // The final score is (log-probability + step_bonus * steps + word_bonus * sqrt(words)), perhaps over the length.
  double step_bonus = 0, word_bonus = 0;
  bool divides_by_length = false;
};

// `options.ctc_weight` must be the weight in use. A second start symbol gets a step of its own, if there is one.
SearchRules rules_for(const DecodeOptions& options, int32_t frames, bool doubled_start);

// How to search again for an utterance where no hypothesis finished, if at all.
std::optional<DecodeOptions> second_attempt(DecodeOptions options);

}  // namespace ds
