#pragma once

#include <memory>
#include <utility>

#include "engine/core/tensor.h"
#include "kernels/base/layout.h"

namespace ds {

namespace kernels {
class WeightCache;
}

using LayoutPtr = std::shared_ptr<const Layout>;

inline LayoutPtr make_layout(std::vector<int32_t> lengths) {
  return std::make_shared<const Layout>(std::move(lengths));
}

// How an op should store its result. Where the device has no narrow type, or the width is no multiple of kNarrowUnit,
// all mean f32.
enum class Storage {
  wide,    // in f32
  factor,  // in 16 bits: for what only linear layers, 1-D convolutions and activations read
  narrow,  // on a GPU, in 16 bits: for what any product reads, and the ops between two products
  both,    // in f32, on a GPU with a copy in 16 bits: for a residual stream that a product reads too
};

// Where the gradient of one value collects: in that value's type on a GPU, and in f32 on a CPU. It is apart from the
// value, so that a backward pass can hold it without keeping the value alive. Copies share it. A default one stands for
// "no gradient wanted" and takes nothing.
class Gradient {
 public:
  Gradient() = default;
  // Starts with no memory, and adopts the first tensor added.
  static Gradient lazy(Shape shape, DType dtype = DType::f32);
  // Adds into `sum`. If that is part of a model's flat gradient buffer, `flat_end` is where the part ends.
  static Gradient into(Tensor sum, int64_t flat_end = 0);
  // A frozen weight's. It is not wanted, but accumulator() gives scratch memory to a kernel that cannot leave it out.
  static Gradient discarded(Shape shape);

  bool wanted() const { return state_ != nullptr && state_->wanted; }
  DType dtype() const { return state_->dtype; }
  // The sum so far; undefined if nothing has been added.
  Tensor sum() const { return wanted() ? state_->sum : Tensor(); }
  // The same, which it then forgets.
  Tensor take() const { return wanted() ? std::exchange(state_->sum, {}) : Tensor(); }
  int64_t flat_end() const { return wanted() ? state_->flat_end : 0; }

  // For a kernel that sets its result: fill blank(), then add() it. Both are no-ops if the gradient is not wanted.
  Tensor blank(Stream& stream) const;
  void add(Stream& stream, Tensor term) const;
  // For a kernel that adds into its result: the sum, zeroed on first use.
  Tensor accumulator(Stream& stream) const;
  // The same, or undefined if the gradient is not wanted.
  Tensor accumulator_if_wanted(Stream& stream) const { return wanted() ? accumulator(stream) : Tensor(); }

 private:
  struct State {
    Shape shape;
    DType dtype;
    Tensor sum;
    int64_t flat_end = 0;
    bool wanted = true;
  };
  std::shared_ptr<State> state_;
};

// What ops take and return: a tensor, how its rows divide into sequences, and where its gradient goes.
class Var {
 public:
  Var() = default;
  explicit Var(Tensor value, LayoutPtr layout = nullptr, Gradient gradient = {}, kernels::WeightCache* cache = nullptr);

  bool defined() const { return value_.defined(); }
  const Tensor& value() const { return value_; }
  const Shape& shape() const { return value_.shape(); }
  int64_t rows() const { return value_.rows(); }
  int64_t cols() const { return value_.cols(); }

  // The same with a copy of its value in 16 bits, if that is defined. A weight's may have rows of zeros after its own.
  Var with_narrow_copy(Tensor copy) const;
  const Tensor& narrow_copy() const { return narrow_copy_; }
  // What a product should read: that copy, or else the value.
  const Tensor& factor() const { return narrow_copy_.defined() ? narrow_copy_ : value_; }
  Storage storage() const;

  // Null unless the value is [total frames, width].
  const LayoutPtr& layout() const { return layout_; }
  const Gradient& gradient() const { return gradient_; }
  // Null unless the value is a parameter whose packed form is worth keeping.
  kernels::WeightCache* cache() const { return cache_; }

 private:
  Tensor value_, narrow_copy_;
  LayoutPtr layout_;
  Gradient gradient_;
  kernels::WeightCache* cache_ = nullptr;
};

}  // namespace ds
