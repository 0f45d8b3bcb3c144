#pragma once

#include <vector>

#include "models/conformer/block.h"

namespace ds::conformer {

// Halves frames and bins two or three times: by a plain convolution, and then by depthwise-separable ones, as
// FastConformer does (Rekesh et al., 2023). [frames, bins] -> [output frames, hidden size].
class Subsampling {
 public:
  Subsampling(const Scope& scope, const Options& options, int32_t bins);

  int32_t output_frames(int32_t input_frames) const;
  int32_t factor() const { return 2 << separables_.size(); }
  const Parameter& output_weight() const { return output_.weight(); }
  Var operator()(Context& ctx, const Var& features) const;

 private:
  struct Separable {
    DepthwiseConv depthwise;
    const Parameter &weight, &bias;  // of the 1 x 1 convolution
  };

  static std::vector<Separable> make_separables(const Scope& scope, const ConvShape& first, int count);

  ConvShape first_;
  const Parameter &first_weight_, &first_bias_;
  std::vector<Separable> separables_;
  Linear output_;
};

}  // namespace ds::conformer
