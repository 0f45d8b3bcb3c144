// What the convolutions share.
#pragma once

#include <string_view>

#include "engine/core/var.h"
#include "kernels/conv2d/conv2d.h"

namespace ds {

void require_possible(std::string_view op, kernels::ConvAxis axis);
LayoutPtr convolved_layout(const Layout& input, kernels::ConvAxis time);

}  // namespace ds
