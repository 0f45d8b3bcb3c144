// A layer holds parameters and nothing about a batch, so threads can share it. Tensors have PyTorch's names, shapes
// and initial distributions.
#pragma once

#include <string>
#include <vector>

#include "engine/nn/parameters.h"
#include "engine/ops/conv2d.h"
#include "engine/ops/rnn.h"

namespace ds {

enum class Bias { no, yes };

class Linear {
 public:
  Linear(const Scope& scope, int64_t inputs, int64_t outputs, Bias bias);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  const Parameter& weight_;
  const Parameter* bias_;
};

class Conv2d {
 public:
  Conv2d(const Scope& scope, const ConvShape& shape);
  const ConvShape& shape() const { return shape_; }
  Var operator()(Context& ctx, const Var& x) const;

 private:
  ConvShape shape_;
  const Parameter &weight_, &bias_;
};

class BatchNorm {
 public:
  BatchNorm(const Scope& scope, int64_t channels);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  const Parameter &weight_, &bias_, &running_mean_, &running_var_;
};

class Dropout {
 public:
  Dropout(const Scope& scope, float rate) : name_(scope.path()), rate_(rate) {}
  Var operator()(Context& ctx, const Var& x) const;

 private:
  std::string name_;
  float rate_;
};

class Lookahead {
 public:
  Lookahead(const Scope& scope, int64_t width, int64_t context);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  const Parameter& weight_;
};

class Rnn {
 public:
  Rnn(const Scope& scope, const kernels::RnnShape& shape);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  RnnCell cell_;
  std::vector<kernels::RnnTensors<const Parameter*>> directions_;
};

}  // namespace ds
