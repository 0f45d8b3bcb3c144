#pragma once

#include "engine/core/context.h"

namespace ds {

// [frames, 7] of logits for the sets of at most two of three speakers -> [frames, 3] for each speaker's talking.
Var speaker_logits_of_sets(Context& ctx, const Var& x);

}  // namespace ds
