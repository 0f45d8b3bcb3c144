// Checks that ops share. Each error names the op and the offending value.
#pragma once

#include <string_view>

#include "engine/core/context.h"
#include "engine/core/targets.h"

namespace ds {

void require_shape(std::string_view op, std::string_view what, const Tensor& tensor, const Shape& shape);
void require_rank(std::string_view op, std::string_view what, const Tensor& tensor, size_t rank);
// x is [total frames, width] with a layout.
void require_sequences(std::string_view op, const Var& x);
// There is a target for each of the sequences, and its labels are classes other than the blank.
void require_targets(std::string_view op, const Targets& targets, int32_t sequences, int64_t classes, int32_t blank);
// For an op that has no gradient.
void require_inference(std::string_view op, const Context& ctx);

}  // namespace ds
