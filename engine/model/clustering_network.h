#pragma once

#include "data/diarization/frame_spacing.h"
#include "engine/model/diarization_network.h"

namespace ds {

// A diarizer in two parts. forward() is the segmenter, which tells a few speakers apart within a window of samples.
// embed() describes a voice, so that clustering can follow any number of speakers through a recording.
class ClusteringNetwork : public DiarizationNetwork {
 public:
  static constexpr int32_t kSampleRate = 16000, kWindowSamples = 10 * kSampleRate, kOutputs = 3, kVoiceBands = 80;

  virtual data::FrameSpacing spacing() const = 0;
  // In inference: sequences of Kaldi's filterbank, each less its mean -> a row for each, of any length.
  virtual Var embed(Context& ctx, const Var& filterbank) const = 0;

  int32_t output_frames(int32_t samples) const final { return spacing().frames_in(samples); }
  int32_t most_speakers() const final { return kOutputs; }
  int32_t label_delay() const final { return 0; }
  bool counts_speakers() const final { return false; }
};

// Null for any other kind.
inline const ClusteringNetwork* as_clustering(const Network& network) {
  return dynamic_cast<const ClusteringNetwork*>(&network);
}

}  // namespace ds
