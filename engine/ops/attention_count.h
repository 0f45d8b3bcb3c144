#pragma once

#include "engine/core/context.h"

namespace ds {

// Context::count_product() for attention. A query does `width` multiply-adds with each key that it sees, over all
// heads.
void count_attention(const Context& ctx, const Var& q, const Var& k, int64_t width, bool causal);

}  // namespace ds
