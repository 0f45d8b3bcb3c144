// Which speakers talk in each frame, from how like them its pieces sound and from the segmenter's outputs.
#pragma once

#include <array>
#include <vector>

#include "engine/infer/clustering/pieces.h"

namespace ds::clustering {

// It refers to the segmentation and the pieces. No table of frames by speakers is kept.
class FrameScores {
 public:
  // `speakers` are of unit length.
  FrameScores(const Segmentation& segmentation, std::span<const Piece> pieces, std::span<const Voice> speakers);

  // For each speaker.
  std::vector<float> at(int64_t frame) const;
  // For each speaker, the runs of frames in which they have one of the highest scores, as many as people talk.
  std::vector<std::vector<FrameRange>> runs() const;

 private:
  using Pairing = std::array<int32_t, ClusteringNetwork::kOutputs>;  // each output's speaker, or kUnassigned

  // Each speaker's mean cosine with the pieces that cover the frame, or 0.
  std::vector<float> likeness(int64_t frame) const;
  Pairing pairing_in(const Window& window) const;

  const Segmentation& segmentation_;
  std::span<const Piece> pieces_;
  int32_t speakers_;
  std::vector<float> cosines_;     // [pieces, speakers]
  std::vector<Pairing> pairings_;  // of each window
};

}  // namespace ds::clustering
