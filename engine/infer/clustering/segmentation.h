// The segmenter's answers for overlapping windows of a recording, and what follows from them alone.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "data/audio/audio_source.h"
#include "engine/model/clustering_network.h"
#include "engine/model/model.h"

namespace ds::clustering {

// Is told the seconds of the recording that a pass has behind it.
using OnSeconds = std::function<void(double)>;

struct FrameRange {
  int64_t first = 0, end = 0;

  int64_t size() const { return end - first; }
  bool operator==(const FrameRange&) const = default;
};

struct Window {
  using Outputs = std::array<float, ClusteringNetwork::kOutputs>;

  int64_t first = 0;                   // its frame in the recording
  std::vector<Outputs> probabilities;  // that each output talks, in each frame

  int64_t end() const { return first + std::ssize(probabilities); }
  const Outputs& at(int64_t frame) const { return probabilities[frame - first]; }
  // A bit for each output that is active in this frame of the recording.
  uint32_t active(int64_t frame) const;
};

struct Segmentation {
  // `in_order` are by their first frame, and leave no gap.
  Segmentation(data::FrameSpacing frames, int64_t sample_count, std::vector<Window> in_order);

  // The nearest whole number of frames, and at least one.
  int64_t frames_in(double seconds) const;
  // When a frame starts, or the recording's end if that is sooner.
  double seconds_at(int64_t frame) const;
  // Those that hold all of `frames`.
  std::span<const Window> windows_around(FrameRange frames) const;

  data::FrameSpacing spacing;
  int64_t samples;
  std::vector<Window> windows;
  std::vector<uint8_t> counts;  // of the people who talk in each frame
};

// Reads the recording once, a few windows at a time. Throws, naming the file, if it cannot be read.
Segmentation segment(Stream& stream, const Model& model, const data::AudioSource& audio, const OnSeconds& on_progress);

// Rows of a network's output. Throws if one is NaN.
std::vector<float> download_sound(Stream& stream, const Var& output);

}  // namespace ds::clustering
