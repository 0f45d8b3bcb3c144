#pragma once

#include <span>

#include "engine/core/context.h"
#include "engine/core/targets.h"

namespace ds {

// [frames, width] of logits -> [sequences] of binary cross-entropy, summed over frames and averaged over speakers,
// under the pairing of columns and speakers that makes it least. Sequence s has speakers[s] of both: its first columns,
// and the lowest bits of its targets. Frame t is compared with the target of frame t - label_delay.
Var bce_pit_loss(Context& ctx, const Var& logits, const Targets& targets, std::span<const int32_t> speakers,
                 int32_t label_delay = 0);

}  // namespace ds
