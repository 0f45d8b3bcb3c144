// From a batch's network output to label sequences.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/decode/options/decode_options.h"
#include "engine/decode/step_decoder.h"
#include "kernels/base/layout.h"

namespace ds {

struct DecodeInput {
  const Layout& layout;  // of the output frames
  int32_t classes = 0;
  int32_t blank = -1, start = -1, end = -1;  // a model with only CTC may lack the last two
  std::span<const float> ctc_log_probs;      // [frames, classes]
  bool has_ctc = false;
  // Empty if the model has no attention decoder. A search that has to start again asks for another.
  std::function<std::unique_ptr<StepDecoder>()> start_decoder;
  // The number of words that the symbols spell.
  std::function<int32_t(std::span<const int32_t>)> count_words;
  bool repeats_start = false;  // the attention decoder gives a second start symbol before the first label
  // Calls a task with each index below a count, on any threads. Empty to use only the caller's.
  std::function<void(int64_t, const std::function<void(int64_t)>&)> parallel_for;
};

struct Hypothesis {
  std::vector<int32_t> symbols;  // all that follows the start symbol, end symbols included
  double score = 0;
  bool capped = false;  // the search ended it at the length limit
};

// For each utterance at least one hypothesis, the best first.
std::vector<std::vector<Hypothesis>> decode(const DecodeOptions& options, const DecodeInput& input);

}  // namespace ds
