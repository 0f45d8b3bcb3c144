#pragma once

#include <optional>
#include <string>

#include "engine/nn/layers.h"

namespace ds {

struct FeedForwardSpec {
  int64_t width = 0, hidden = 0;
  Activation activation = Activation::relu;
  std::optional<Dropout> hidden_dropout;
  Bias bias = Bias::yes;
  Linear::Stored stored = Linear::Stored::matrix;
  std::string widen_name = "linear1", narrow_name = "linear2";
};

// Two linear layers with an activation between them: [frames, width] -> [frames, width].
class FeedForward {
 public:
  FeedForward(const Scope& scope, const FeedForwardSpec& spec);
  Var operator()(Context& ctx, Var x, const Epilogue& then = {}) const;

 private:
  Linear widen_, narrow_;
  Activation activation_;
  std::optional<Dropout> hidden_dropout_;
};

}  // namespace ds
