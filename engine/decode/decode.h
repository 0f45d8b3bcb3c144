// From a batch's network output to label sequences.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/options.h"
#include "engine/decode/step_decoder.h"
#include "kernels/base/layout.h"

namespace ds {

enum class Decoder { greedy, beam };
// Whose rules end, score and limit hypotheses: see docs/decoding.md.
enum class Search { espnet, espnet_sequential, end2end };

// A model file carries these as its defaults.
struct DecodeOptions {
  Decoder decoder = Decoder::greedy;
  Search search = Search::espnet;
  int beam_width = 10;
  int nbest = 1;
  double ctc_weight = 0;  // the attention decoder has the rest; a model without one uses CTC alone
  double penalty = 0;     // added for each symbol
  double maxlenratio = 0, minlenratio = 0;
  double c_weight = 0.1;  // of the square root of the number of words

  void describe(OptionList& list);
  // Throws UsageError if they need a part that the network lacks, or let no hypothesis end.
  void require_suited_to(bool has_ctc, bool has_decoder) const;
};

// Names those of the `given` options that a model without an attention decoder cannot follow, and that are no error.
void warn_about_lone_ctc(const Settings& given, const Warn& warn);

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
};

struct Hypothesis {
  std::vector<int32_t> symbols;  // all that follows the start symbol, end symbols included
  double score = 0;
  bool capped = false;  // the search ended it at the length limit
};

// For each utterance at least one hypothesis, the best first.
std::vector<std::vector<Hypothesis>> decode(const DecodeOptions& options, const DecodeInput& input);

}  // namespace ds
