#pragma once

#include "engine/model/clustering_network.h"
#include "models/clustering/embedder.h"
#include "models/clustering/segmenter.h"

namespace ds {

// Training changes only the segmenter.
class SegmenterAndEmbedder final : public ClusteringNetwork {
 public:
  SegmenterAndEmbedder(const Scope& scope, const Clustering& options, int32_t inputs)
      : segmenter_(scope, options.segmenter, inputs), embedder_(scope.frozen() / "embedder", options.embedder) {}

  std::string why_unfit(int32_t samples, std::span<const int32_t> target) const override;
  std::vector<LossTerm> loss_terms(const Targets& global_batch) const override;
  NetworkOutput forward(Context& ctx, const Var& samples, const Targets* targets) const override;
  void warm_up(Context& ctx, const NetworkOutput& output) const override;

  data::FrameSpacing spacing() const override { return segmenter_.spacing(); }
  Var embed(Context& ctx, const Var& filterbank) const override { return embedder_(ctx, filterbank); }

 private:
  Segmenter segmenter_;
  Embedder embedder_;
};

}  // namespace ds
