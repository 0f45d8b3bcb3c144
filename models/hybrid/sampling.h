#pragma once

#include <span>

#include "common/random.h"
#include "engine/core/context.h"
#include "engine/core/targets.h"
#include "engine/decode/step_decoder.h"

namespace ds::hybrid {

// Scheduled sampling. Each of a decoder's inputs but the first becomes, with this probability, the decoder's best guess
// after the inputs before it. An utterance's draws follow from its own key, so its batch-mates and rank change nothing.
void sample_inputs(Context& ctx, StepDecoder& decoder, std::span<const RandomKey> keys, double probability,
                   Targets& inputs);

}  // namespace ds::hybrid
