#pragma once

#include "engine/core/context.h"

namespace ds {

// Each row holds an [outer, inner] matrix, which becomes [inner, outer].
Var transpose_rows(Context& ctx, const Var& x, int64_t outer, int64_t inner, Storage storage = Storage::wide);

}  // namespace ds
