#pragma once

#include "engine/core/context.h"

namespace ds {

// What becomes of an odd last frame or bin.
enum class OddEdge { dropped, kept };

constexpr int32_t pooled_size(int32_t size, OddEdge edge) { return (size + (edge == OddEdge::kept ? 1 : 0)) / 2; }

// The maximum of each 2 x 2 block of frames and bins, within each sequence.
// Frames are [bins, channels]. The result is narrow if x is.
Var max_pool(Context& ctx, const Var& x, int32_t bins, OddEdge edge);

}  // namespace ds
