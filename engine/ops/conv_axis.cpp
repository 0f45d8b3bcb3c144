#include "engine/ops/conv_axis.h"

#include "common/error.h"

namespace ds {

void require_possible(std::string_view op, kernels::ConvAxis axis) {
  if (axis.kernel < 1 || axis.stride < 1 || axis.padding < 0 || axis.padding >= axis.kernel) {
    fail("{}: a kernel of {} with stride {} and padding {} is not possible", op, axis.kernel, axis.stride,
         axis.padding);
  }
}

LayoutPtr convolved_layout(const Layout& input, kernels::ConvAxis time) {
  std::vector<int32_t> lengths;
  lengths.reserve(input.count());
  for (const int32_t length : input.lengths()) lengths.push_back(time.output_size(length));
  return make_layout(std::move(lengths));
}

}  // namespace ds
