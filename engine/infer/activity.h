// From a diarizer's output to who talks in each frame.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/infer/options/diarize_options.h"
#include "engine/model/diarization_network.h"

namespace ds {

// How probable it is that each speaker talks in each frame.
struct Activity {
  int32_t frames = 0;
  int32_t speakers = 0;              // as many as the network has, or as it counted
  std::vector<float> probabilities;  // [frames, speakers]

  float at(int64_t frame, int32_t speaker) const { return probabilities[frame * speakers + speaker]; }
};

// For each sequence of a batch. Frame t describes label frame t, so the last label_delay() frames are silent. A logit
// that is NaN stays so.
std::vector<Activity> speaker_activity(Stream& stream, const DiarizationNetwork& network, const NetworkOutput& output,
                                       const ChunkOptions& options);

// A mask for each frame, as in Targets: bit k says that speaker k is above the threshold.
std::vector<int32_t> talking(const Activity& activity, double threshold);
// Each bit becomes the majority of the odd `width` frames around it, with silence beyond both ends.
std::vector<int32_t> median_filter(std::span<const int32_t> masks, int32_t width);

}  // namespace ds
