// A diarizer's targets: a mask for each frame, in which any bits may stand for the speakers.
#pragma once

#include <span>

#include "engine/core/context.h"
#include "engine/core/targets.h"

namespace ds {

int32_t speakers_in(std::span<const int32_t> target);

// bce_pit_loss() for such targets. It is infinite where more speakers talk than `logits` has columns.
Var speaker_loss(Context& ctx, const Var& logits, const Targets& targets, std::span<const int32_t> speakers,
                 int32_t label_delay = 0);

}  // namespace ds
