// CAM++: 2-D residual blocks, then densely connected layers along time that are gated by their context, then
// statistics. It only infers, so each BatchNorm that follows a convolution is folded into it on import.
#pragma once

#include <optional>
#include <vector>

#include "engine/nn/layers.h"
#include "engine/ops/conv1d.h"
#include "models/clustering/architecture.h"

namespace ds {

class Embedder {
 public:
  Embedder(const Scope& scope, const EmbedderOptions& options);

  // [frames, 80] -> [sequences, outputs]
  Var operator()(Context& ctx, const Var& filterbank) const;

 private:
  struct Convolution {
    Convolution(const Scope& scope, const ConvShape& of_shape);
    Var operator()(Context& ctx, const Var& x, Activation activation) const;

    ConvShape shape;
    const Parameter &weight, &bias;
  };

  struct ResidualBlock {
    Convolution first, second;
    std::optional<Convolution> shortcut;
  };

  // How the frames of a batch divide into the stretches that each have a context.
  struct Stretches {
    explicit Stretches(const Layout& sequences);

    LayoutPtr layout;
    std::vector<int32_t> sequence_of_stretch, stretch_of_frame;
  };

  struct DenseLayer {
    DenseLayer(const Scope& scope, int32_t inputs, int32_t reach, const EmbedderOptions& options);
    // The channels that it adds to x.
    Var operator()(Context& ctx, const Var& x, const Stretches& stretches) const;

    BatchNorm norm;
    Linear bottleneck;
    Conv1dShape local_shape;  // a dilated kernel has zeros between its taps
    const Parameter& local;
    Linear squeeze, gate;
  };

  struct DenseBlock {
    std::vector<DenseLayer> layers;
    BatchNorm norm;
    Linear transit;
  };

  Var head(Context& ctx, const Var& filterbank) const;

  Convolution first_;
  std::vector<ResidualBlock> residual_blocks_;
  std::optional<Convolution> last_;
  Conv1dShape tdnn_shape_{};
  const Parameter *tdnn_weight_ = nullptr, *tdnn_bias_ = nullptr;
  std::vector<DenseBlock> dense_blocks_;
  std::optional<Linear> output_;
};

}  // namespace ds
