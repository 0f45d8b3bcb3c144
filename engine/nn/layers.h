// A layer holds parameters and nothing about a batch, so threads can share it. Tensors have PyTorch's names, shapes
// and initial distributions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/nn/parameters.h"
#include "engine/ops/conv2d.h"
#include "engine/ops/epilogue.h"

namespace ds {

enum class Bias { no, yes };

class Dropout {
 public:
  Dropout(const Scope& scope, float rate) : name_(scope.path()), rate_(rate) {}
  const std::string& name() const { return name_; }
  float rate() const { return rate_; }
  operator DropoutRule() const { return {rate_, name_}; }
  Var operator()(Context& ctx, const Var& x) const;

 private:
  std::string name_;
  float rate_;
};

class Linear {
 public:
  // A weight of [outputs, inputs], or of [outputs, inputs, 1] as a Conv1d of one tap has it.
  enum class Stored { matrix, conv1d };

  // It has an adapter if the scope says so.
  Linear(const Scope& scope, int64_t inputs, int64_t outputs, Bias bias, Stored stored = Stored::matrix);
  // For tensors with names of their own. `bias` may be null.
  Linear(const Parameter& weight, const Parameter* bias) : weight_(weight), bias_(bias) {}
  Var operator()(Context& ctx, const Var& x, const Epilogue& then = {}) const;
  const Parameter& weight() const { return weight_; }
  // Undefined if it has none.
  Var bias() const { return bias_ != nullptr ? bias_->var() : Var(); }

 private:
  friend class JoinedLinear;

  struct Adapter {
    const Parameter &down, &up;
    float scale;
  };

  const Parameter& weight_;
  const Parameter* bias_;
  std::optional<Adapter> adapter_;
};

// Several layers on one input as one product, whose result has theirs side by side. Each keeps its own parameters.
class JoinedLinear {
 public:
  JoinedLinear() = default;
  // A layer can be in only one.
  JoinedLinear(const Scope& scope, const std::vector<const Linear*>& layers);

  // False if the layers differ in shape or have adapters, or their weights do not lie together at present. Call each of
  // them then.
  bool usable() const;
  Var operator()(Context& ctx, const Var& x, Storage storage) const;

 private:
  const Parameter *weight_ = nullptr, *bias_ = nullptr;
};

class Conv2d {
 public:
  Conv2d(const Scope& scope, const ConvShape& shape);
  const ConvShape& shape() const { return shape_; }
  Var operator()(Context& ctx, const Var& x, Storage storage = Storage::wide) const;

 private:
  ConvShape shape_;
  const Parameter &weight_, &bias_;
};

class BatchNorm {
 public:
  BatchNorm(const Scope& scope, int64_t channels);
  Var operator()(Context& ctx, const Var& x, Storage storage = Storage::wide,
                 Activation activation = Activation::none) const;

 private:
  const Parameter &weight_, &bias_, &running_mean_, &running_var_;
};

class LayerNorm {
 public:
  LayerNorm(const Scope& scope, int64_t width);
  Var operator()(Context& ctx, const Var& x, Storage storage = Storage::wide) const;
  // As the last step of an Epilogue.
  operator NormRule() const { return {weight_.var(), bias_.var()}; }
  NormRule with_input_kept_in(Var& input) const { return {weight_.var(), bias_.var(), &input}; }

 private:
  const Parameter &weight_, &bias_;
};

// How a branch ends in a post-norm Transformer.
inline Epilogue add_and_norm(DropoutRule dropout, const Var& residual, const LayerNorm& norm) {
  return {.dropout = dropout, .residual = residual, .norm = norm, .storage = Storage::both};
}

class Embedding {
 public:
  Embedding(const Scope& scope, int64_t count, int64_t width);
  const Var& table() const { return weight_.var(); }
  // A row for each id. An id of -1 gives zeros and no gradient, as a padding symbol should.
  Var operator()(Context& ctx, std::span<const int32_t> ids, LayoutPtr layout = nullptr) const;

 private:
  const Parameter& weight_;
};

class Lookahead {
 public:
  Lookahead(const Scope& scope, int64_t width, int64_t context);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  const Parameter& weight_;
};

}  // namespace ds
