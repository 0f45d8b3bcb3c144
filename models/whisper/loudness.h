// Where an utterance is loud enough to be speech, and where it is best cut. Frames are the encoder's, of 20 ms.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/context.h"

namespace ds::whisper {

constexpr int32_t kFramesPerSecond = 50;

struct Frames {
  int32_t first = 0, end = 0;

  int32_t size() const { return end - first; }
};

class Loudness {
 public:
  // The mean over the bands of each input frame.
  explicit Loudness(std::span<const float> levels);
  // One for each utterance.
  static std::vector<Loudness> of_batch(Stream& stream, const Var& features);

  // As digital silence is.
  bool is_constant() const { return is_constant_; }
  int32_t loud_among(Frames frames) const;
  // The longest run of them that is loud but for short dips; or else their first.
  Frames main_sound(Frames frames) const;
  // The middle of the quietest moment among them. There must be some.
  int32_t quietest(Frames frames) const;

 private:
  bool is_loud(int32_t frame) const { return frame < std::ssize(levels_) && levels_[frame] > threshold_; }

  std::vector<float> levels_;
  float threshold_ = 0;
  bool is_constant_;
};

}  // namespace ds::whisper
