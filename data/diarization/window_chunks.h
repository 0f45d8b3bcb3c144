// What a segmenter is trained on: windows of samples, labelled with the few speakers who talk most in each.
#pragma once

#include "data/diarization/chunks.h"
#include "data/diarization/frame_spacing.h"

namespace ds::data {

// For `count` frames from sample `first` on, each judged at its middle. Bit 0 is for whoever talks most in them, and so
// on up to `speakers`; the rest are left out.
std::vector<int32_t> masks_of_main_speakers(std::span<const Turn> turns, int sample_rate, FrameSpacing spacing,
                                            int64_t first, int count, int speakers);

// Each span of a recording gives as many windows as it takes to cover it. Every epoch draws their places anew, one from
// each equal share of the places that there are. A span that is shorter than a window is a chunk as it is.
class WindowChunks final : public Chunks {
 public:
  struct Options {
    FrameSpacing spacing;
    int64_t samples = 0;
    int speakers = 0;
  };

  WindowChunks(Conversations conversations, FeatureExtractor features, Options windows);

  const Conversations& conversations() const { return conversations_; }

 private:
  struct Place {
    int64_t recording = 0, earliest = 0, choices = 1;  // of its first sample
  };

  Chunk read(const Utterance& item, RandomKey epoch) const override;
  int label_frames(int64_t samples) const override { return windows_.spacing.frames_in(samples); }
  void add(const Utterance& item, Place place, const std::string& problem = {});

  Conversations conversations_;
  Options windows_;
  std::vector<Place> places_;  // by the item's position
};

}  // namespace ds::data
