// Diarization by a segmenter, an embedder and clustering. docs/diarization.md gives the steps.
#pragma once

#include <vector>

#include "engine/infer/clustering/merges.h"
#include "engine/model/diarization.h"

namespace ds::clustering {

// All the costly work on a recording. No option changes it.
class Hearing {
 public:
  Hearing(Segmentation segmentation, std::vector<Piece> pieces)
      : segmentation_(std::move(segmentation)), pieces_(std::move(pieces)), merges_(segmentation_, pieces_) {}

  // Reads it twice. Throws, naming the file, if it cannot be read.
  static Hearing of(Stream& stream, const Model& model, const data::AudioSource& audio, const OnSeconds& on_progress);

  // Speakers are numbered in the order in which they are first heard. Clusters that sound like the same one of the
  // `known` voices are one speaker.
  Diarization decide(const ClusterOptions& options, std::span<const KnownVoice> known = {}) const;

 private:
  Diarization turns_of(const std::vector<Cluster>& clusters, std::span<const KnownVoice> known,
                       const ClusterOptions& options) const;

  Segmentation segmentation_;
  std::vector<Piece> pieces_;
  Merges merges_;
};

}  // namespace ds::clustering
