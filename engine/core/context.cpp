#include "engine/core/context.h"

#include "common/error.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {

Var Context::record(Tensor value, LayoutPtr layout, bool tracked, Backward backward) {
  Gradient gradient;
  if (tracked) {
    gradient = Gradient::lazy(value.shape());
    tape_.push_back({gradient, std::move(backward)});
  }
  return Var(std::move(value), std::move(layout), std::move(gradient));
}

void Context::backward(const Var& output, Tensor doutput) {
  require_local("backward", output);
  if (!output.gradient().wanted()) fail("backward: the output depends on nothing that is being trained");
  output.gradient().add(stream_, std::move(doutput));
  while (!tape_.empty()) {
    const Entry entry = std::move(tape_.back());
    tape_.pop_back();
    if (const Tensor dy = entry.gradient.sum(); dy.defined()) entry.backward(*this, dy);
  }
}

void Context::backward(const Var& output, float scale) {
  Tensor doutput = empty(output.shape());
  launch(kernels::Fill{.value = scale, .y = doutput});
  backward(output, std::move(doutput));
}

}  // namespace ds
