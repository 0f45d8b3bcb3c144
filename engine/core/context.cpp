#include "engine/core/context.h"

#include <algorithm>

#include "common/error.h"
#include "kernels/base/weight_cache.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {
namespace {

Gradient gradient_for(const Tensor& value) {
  return Gradient::lazy(value.shape(),
                        is_narrow(value.dtype()) && !value.device().is_cuda() ? DType::f32 : value.dtype());
}

}  // namespace

void Context::sum_over_ranks(const Tensor& sums) const {
  if (sum_over_ranks_) sum_over_ranks_(sums);
}

void Context::count_product(int64_t multiply_adds, const Var& a, const Var& b) const {
  if (replaying_) return;
  const int gradients = training() ? int{a.gradient().wanted()} + int{b.gradient().wanted()} : 0;
  stream_.add_operations(2 * static_cast<double>(multiply_adds) * (1 + gradients));
}

DType Context::type_for(Storage storage, int64_t width) const {
  if (width % kNarrowUnit != 0) return DType::f32;
  if (storage == Storage::factor) return stream_.factor_type(precision_);
  return storage == Storage::narrow ? stream_.narrow_type(precision_) : DType::f32;
}

Tensor Context::empty(Shape shape, Storage storage) const {
  const int64_t width = shape.empty() ? 1 : element_count({shape.begin() + 1, shape.end()});
  return empty(std::move(shape), type_for(storage, width));
}

Tensor Context::empty_narrow_copy(const Tensor& result, Storage storage) const {
  const DType narrow = type_for(Storage::narrow, result.cols());
  return storage == Storage::both && is_narrow(narrow) ? empty(result.shape(), narrow) : Tensor();
}

kernels::WeightCache* Context::cache_for(const Var& weight) const {
  if (weight.cache() == nullptr || checker_ != nullptr || tracks({weight})) return nullptr;
  if (training()) weight.cache()->mark_frozen();
  return weight.cache();
}

bool Context::tracks(const std::vector<Var>& inputs) const {
  return training() && std::any_of(inputs.begin(), inputs.end(), [](const Var& x) { return x.gradient().wanted(); });
}

Var Context::record(Tensor value, LayoutPtr layout, const std::vector<Var>& inputs, Backward backward) {
  Gradient gradient;
  if (tracks(inputs)) {
    gradient = gradient_for(value);
    int64_t end = flat_end();
    for (const Var& input : inputs) end = std::max(end, input.gradient().flat_end());
    tape_.push_back({gradient, in_first_run_ ? nullptr : std::move(backward), end});
  } else if (training()) {
    gradient = Gradient::discarded(value.shape());  // it may be a weight made from frozen ones
  }
  return Var(std::move(value), std::move(layout), std::move(gradient));
}

// The second run records its ops on this same tape, where they would have stood all along. They therefore add their
// gradients in the usual order, and report the usual parts of the flat gradient as final.
Var Context::recomputable(const Var& x, const Block& block) {
  if (!recomputes_ || in_first_run_ || replaying_) return block(*this, x);
  const size_t before = tape_.size();
  in_first_run_ = true;
  Var y = block(*this, x);
  in_first_run_ = false;
  const int64_t end = flat_end();
  const bool recorded = tape_.size() > before;
  tape_.resize(before);
  if (!recorded || !y.gradient().wanted()) return y;

  const auto replay = [x, block](Context& c, const Tensor& dy) {
    c.replaying_ = true;
    const Var again = block(c, x);
    c.replaying_ = false;
    again.gradient().add(c.stream(), dy);
  };
  const Gradient gradient = gradient_for(y.value());
  tape_.push_back({gradient, replay, end});
  return Var(y.value(), y.layout(), gradient).with_narrow_copy(y.narrow_copy());
}

Context Context::aside(bool replaying) const {
  Context own(stream_, mode_, {}, precision_);
  own.checker_ = checker_;
  own.replaying_ = replaying_ || replaying;
  return own;
}

void Context::offer_ops_to(OpChecker& checker) {
  checker_ = &checker;
  replaying_ = true;
  keep_all_layers();
}

void Context::seed(const Var& output, Tensor doutput) {
  require_local("backward", output);
  if (!output.gradient().wanted()) fail("backward: the output depends on nothing that is being trained");
  output.gradient().add(stream_, std::move(doutput));
}

void Context::run_tape(const GradientsFinal& on_final) {
  while (!tape_.empty()) {
    const Entry entry = std::move(tape_.back());
    tape_.pop_back();
    if (const Tensor dy = entry.gradient.sum(); dy.defined()) entry.backward(*this, dy);
    if (on_final) on_final(flat_end());
  }
}

void Context::backward(const Var& output, Tensor doutput, const GradientsFinal& on_final) {
  seed(output, std::move(doutput));
  run_tape(on_final);
}

void Context::backward(const std::vector<Var>& outputs, const std::vector<double>& weights,
                       const GradientsFinal& on_final) {
  if (outputs.size() != weights.size())
    fail("backward: {} outputs were given {} weights", outputs.size(), weights.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor doutput = empty(outputs[i].shape());
    launch(kernels::Fill{.value = static_cast<float>(weights[i]), .y = doutput});
    seed(outputs[i], std::move(doutput));
  }
  run_tape(on_final);
}

}  // namespace ds
