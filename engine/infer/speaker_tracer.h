// A network numbers the speakers of each chunk as it likes. So a sample of each speaker's earlier frames is replayed in
// front of every chunk, and the outputs that claim those frames take over their labels (Xue et al., 2021).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/infer/activity.h"

namespace ds {

class SpeakerTracer {
 public:
  // It keeps up to `frames_each` frames of `width` features for each of `speakers` labels.
  SpeakerTracer(int32_t speakers, int32_t width, int32_t frames_each)
      : speakers_(speakers), width_(width), frames_each_(frames_each) {}

  // The features to put in front of the next chunk.
  std::vector<float> replay() const;
  // `heard` is the network's answer to replay() followed by the [frames, width] `chunk`. Returns the chunk's part of
  // it, with a column for each label.
  Activity link(const Activity& heard, std::span<const float> chunk);

 private:
  struct Frame {
    int64_t time = 0;
    std::vector<float> features;
    // For each label, the mean over all hearings: a bad chunk hardly moves it, and an early mistake is soon outvoted.
    std::vector<float> probabilities;
    int32_t hearings = 0;
  };

  Activity relabelled(const Activity& heard) const;
  void keep_sample();

  int32_t speakers_, width_, frames_each_;
  int64_t frames_linked_ = 0;
  std::vector<Frame> frames_;  // by time
};

}  // namespace ds
