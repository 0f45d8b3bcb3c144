#pragma once

#include <string_view>
#include <vector>

#include "engine/core/context.h"

namespace ds {

// In training, zeroes a share `rate` of the elements and scales up the rest. The mask is a function of the context's
// key for each sequence, the layer's name and the position in the sequence.
Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name);

// For an op with a dropout inside: a key for each sequence of x, or none if nothing is to be dropped.
std::vector<uint64_t> dropout_keys(const Context& ctx, const Var& x, float rate, std::string_view layer_name);

}  // namespace ds
