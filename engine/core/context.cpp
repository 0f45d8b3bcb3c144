#include "engine/core/context.h"

#include <algorithm>

#include "common/error.h"
#include "engine/comm/communicator.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {

Context::Context(Communicator& ranks, Mode mode, std::vector<RandomKey> sequence_keys)
    : stream_(ranks.stream()), ranks_(&ranks), mode_(mode), sequence_keys_(std::move(sequence_keys)) {}

void Context::sum_over_ranks(const Tensor& sums) const {
  if (ranks_ != nullptr) ranks_->all_reduce(sums);
}

bool Context::tracks(const std::vector<Var>& inputs) const {
  return training() && std::any_of(inputs.begin(), inputs.end(), [](const Var& x) { return x.gradient().wanted(); });
}

Var Context::record(Tensor value, LayoutPtr layout, const std::vector<Var>& inputs, Backward backward) {
  Gradient gradient;
  if (tracks(inputs)) {
    gradient = Gradient::lazy(value.shape());
    int64_t end = flat_end();
    for (const Var& input : inputs) end = std::max(end, input.gradient().flat_end());
    tape_.push_back({gradient, std::move(backward), end});
  }
  return Var(std::move(value), std::move(layout), std::move(gradient));
}

void Context::backward(const Var& output, Tensor doutput, const GradientsFinal& on_final) {
  require_local("backward", output);
  if (!output.gradient().wanted()) fail("backward: the output depends on nothing that is being trained");
  output.gradient().add(stream_, std::move(doutput));
  while (!tape_.empty()) {
    const Entry entry = std::move(tape_.back());
    tape_.pop_back();
    if (const Tensor dy = entry.gradient.sum(); dy.defined()) entry.backward(*this, dy);
    if (on_final) on_final(flat_end());
  }
}

void Context::backward(const Var& output, float scale, const GradientsFinal& on_final) {
  Tensor doutput = empty(output.shape());
  launch(kernels::Fill{.value = scale, .y = doutput});
  backward(output, std::move(doutput), on_final);
}

}  // namespace ds
