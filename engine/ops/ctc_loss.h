#pragma once

#include <span>

#include "engine/core/context.h"
#include "engine/core/targets.h"

namespace ds {

// [frames, classes] of log-probabilities -> [sequences] of -ln P(target). A target that needs more frames than its
// sequence has gets an infinite loss and no gradient.
Var ctc_loss(Context& ctx, const Var& log_probs, const Targets& targets, int32_t blank);

// The checks of any op that takes those.
void require_ctc_operands(const Context& ctx, std::string_view op, const Var& log_probs, const Targets& targets,
                          int32_t blank);

// A frame for each label, and one for the blank between equal neighbours.
int64_t ctc_frames_needed(std::span<const int32_t> target);

// For Network::why_unfit(). `remedy` says how to get more output frames.
std::string why_unfit_for_ctc(int32_t output_frames, std::span<const int32_t> target, std::string_view remedy);

}  // namespace ds
