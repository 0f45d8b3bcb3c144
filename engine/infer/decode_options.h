#pragma once

#include "engine/decode/options/decode_options.h"
#include "engine/model/model.h"

namespace ds {

// The model's own decoding settings, with those of `given` on top, and with their language model and boosts loaded.
// Throws UsageError if the model cannot follow them. `earlier`, if any, is an earlier result for a model with the same
// labels: where it names the same files, they are not read again. `warn` may be empty.
DecodeOptions decode_options(const Model& model, const Settings& given = {}, const Warn& warn = {},
                             const DecodeOptions* earlier = nullptr);

}  // namespace ds
