// The searches that add one label to every hypothesis in each step.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/decode/options/decode_options.h"
#include "engine/decode/search.h"
#include "engine/decode/step_decoder.h"

namespace ds {

// A network's attention decoder.
struct DecoderHead {
  // The context must outlive the result. A search that has to start again asks for another.
  std::function<std::unique_ptr<StepDecoder>(Context&, const Var& encoded)> start;
  // It is trained to give a second start symbol before the first label.
  bool doubled_start = false;
};

class LabelSearch {
 public:
  // The decoder may be left empty if `options.ctc_weight` is 1. Throws UsageError if no hypothesis could end.
  LabelSearch(DecodeOptions options, const SearchSymbols& symbols, DecoderHead decoder = {});

  // Sets the hypotheses, and whether the decoder's output is finite.
  std::vector<NBest> run(Context& ctx, SearchInput& input, const CountWords& count_words) const;

 private:
  class Attempt;

  DecodeOptions options_;
  SearchSymbols symbols_;
  DecoderHead decoder_;
};

// Warns of the options that only the CTC prefix search follows.
void warn_about_cutoffs(const DecodeOptions& options, const Settings& given, const Warn& warn);

}  // namespace ds
