// One try at the text of some windows: greedy, with a beam or by sampling.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/network.h"

namespace ds::whisper {

// What the decoder makes of a window before it writes.
struct Impression {
  int32_t language = kNoToken;
  double certainty = 1, no_speech = 0;
};

// One for each of the `windows`, which are rising sequences of the sources.
std::vector<Impression> first_impressions(Context& ctx, const Parts& parts, const Sources& sources,
                                          std::span<const int32_t> windows);

struct Attempt {
  std::vector<int32_t> windows;                // rising sequences of the sources
  std::vector<std::vector<int32_t>> prefixes;  // of each; all are as long
  double temperature = 0;                      // above 0 it samples one hypothesis
};

struct Reading {
  std::vector<Hypothesis> hypotheses;  // the best first; none if the network's output is NaN
  bool loops = false;                  // the best was stopped for repeating itself, and has lost the repeats
  double temperature = 0;

  double mean_log_prob() const;
};

std::vector<Reading> read_windows(Context& ctx, const Parts& parts, const Sources& sources,
                                  const DecodeOptions& options, const Attempt& attempt);

// How many tokens at the end only repeat those before them, if that is too many for speech; or else 0.
int64_t looping_tokens(std::span<const Token> tokens);

}  // namespace ds::whisper
