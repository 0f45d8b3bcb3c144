#pragma once

#include "engine/core/context.h"
#include "engine/core/targets.h"
#include "engine/ops/top_k.h"

namespace ds {

// The likeliest CTC path that spells each sequence's target. For each frame it gives the path's state, in `columns`,
// and the log-probability of that state's class. State 2i + 1 is label i, and the even ones are blanks. A sequence
// whose target does not fit gets -1 throughout. It needs a byte for each frame and state, and has no gradient.
TopColumns ctc_alignment(Context& ctx, const Var& log_probs, const Targets& targets, int32_t blank);

}  // namespace ds
