// Which tokens may come next when Whisper predicts times: they open and close each segment, and never go back.
#pragma once

#include <span>
#include <vector>

#include "engine/decode/hypothesis.h"
#include "models/whisper/special_tokens.h"

namespace ds::whisper {

// `text` is the best few tokens of text, and `rest` has the log-probability of every token from the end's on. Returns
// those that may follow `so_far`, with their log-probabilities among all that may.
std::vector<Token> allowed_with_timestamps(const SpecialTokens& tokens, std::span<const Token> so_far,
                                           std::vector<Token> text, std::span<const float> rest);

}  // namespace ds::whisper
