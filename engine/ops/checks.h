// Checks that ops share. Each error names the op and the offending value.
#pragma once

#include <string_view>

#include "engine/core/context.h"

namespace ds {

void require_shape(std::string_view op, std::string_view what, const Tensor& tensor, const Shape& shape);
void require_rank(std::string_view op, std::string_view what, const Tensor& tensor, size_t rank);
// x is [total frames, width] with a layout.
void require_sequences(std::string_view op, const Var& x);
// For an op that has no gradient.
void require_inference(std::string_view op, const Context& ctx);

}  // namespace ds
