#include "engine/core/var.h"

#include "common/error.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {

Gradient Gradient::lazy(Shape shape, DType dtype) {
  Gradient gradient;
  gradient.state_ = std::make_shared<State>(State{std::move(shape), dtype, Tensor()});
  return gradient;
}

Gradient Gradient::into(Tensor sum, int64_t flat_end) {
  Gradient gradient = lazy(sum.shape(), sum.dtype());
  gradient.state_->sum = std::move(sum);
  gradient.state_->flat_end = flat_end;
  return gradient;
}

Gradient Gradient::discarded(Shape shape) {
  Gradient gradient = lazy(std::move(shape));
  gradient.state_->wanted = false;
  return gradient;
}

Tensor Gradient::blank(Stream& stream) const {
  return wanted() ? Tensor::empty(stream, state_->shape, state_->dtype) : Tensor();
}

void Gradient::add(Stream& stream, Tensor term) const {
  if (!wanted()) return;
  require_on(stream.device(), "backward", term);
  if (term.shape() != state_->shape) {
    fail("backward: a gradient of {} was given for a value of {}", to_string(term.shape()), to_string(state_->shape));
  }
  require_dtype(term.dtype(), state_->dtype);
  if (state_->sum.defined()) {
    kernels::launch(stream, kernels::Accumulate{.x = term, .y = state_->sum});
  } else {
    state_->sum = std::move(term);
  }
}

Tensor Gradient::accumulator(Stream& stream) const {
  if (state_ == nullptr) fail("backward: a layer's parameters must all have gradients");
  if (!state_->sum.defined()) state_->sum = Tensor::zeros(stream, state_->shape, state_->dtype);
  return state_->sum;
}

Var::Var(Tensor value, LayoutPtr layout, Gradient gradient, kernels::WeightCache* cache)
    : value_(std::move(value)), layout_(std::move(layout)), gradient_(std::move(gradient)), cache_(cache) {
  if (layout_ && (value_.shape().size() != 2 || value_.rows() != layout_->total())) {
    fail("sequences of {} frames in all do not match a tensor of {}", layout_->total(), to_string(value_.shape()));
  }
}

Var Var::with_narrow_copy(Tensor copy) const {
  Var both = *this;
  both.narrow_copy_ = std::move(copy);
  return both;
}

Storage Var::storage() const {
  if (is_narrow(value_.dtype())) return value_.device().is_cuda() ? Storage::narrow : Storage::factor;
  return narrow_copy_.defined() ? Storage::both : Storage::wide;
}

}  // namespace ds
