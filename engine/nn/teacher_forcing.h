// What the attention decoders share when they are told the true symbols.
#pragma once

#include <initializer_list>

#include "engine/core/context.h"
#include "engine/core/targets.h"

namespace ds {

// Each utterance's labels between these symbols.
Targets wrapped(const Targets& targets, std::initializer_list<int32_t> before, std::initializer_list<int32_t> after);

// A decoder with nothing to attend to still has a finite loss, which would hide that the utterance is unfit. This makes
// it infinite. `losses` is [utterances].
Var infinite_without_frames(Context& ctx, const Var& losses, const Layout& frames);

}  // namespace ds
