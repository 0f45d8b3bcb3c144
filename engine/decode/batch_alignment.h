#pragma once

#include <span>

#include "engine/decode/ctc_output.h"
#include "engine/decode/hypothesis.h"

namespace ds {

// align_tokens() for each utterance of a batch. It runs on the device, and two numbers for each frame come to the host.
// Only an utterance past the AlignLimits needs the whole output there. Returns whether the tokens of all utterances
// fit.
bool align_batch(Context& ctx, CtcOutput& output, const SearchSymbols& symbols,
                 std::span<const std::span<Token>> of_utterance);

}  // namespace ds
