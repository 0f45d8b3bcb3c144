// Finds where speech starts and stops, as the audio comes. The cutter of recordings needs seconds of what follows.
#pragma once

#include <deque>
#include <span>

namespace ds::serve {

// OpenAI's server_vad.
struct TurnRules {
  double threshold = 0.5;  // from 0 to 1, which is 24 dB above the background
  int prefix_padding_ms = 300, silence_duration_ms = 500;
};

class TurnDetector {
 public:
  static constexpr int kFrameMs = 20, kOnsetMs = 60;
  enum class Change { none, started, stopped };

  // A start is found kOnsetMs after it.
  Change next(std::span<const float> frame, const TurnRules& rules);
  bool is_speaking() const { return turn_ms_ > 0; }
  void end_turn() { turn_ms_ = run_ms_ = 0; }

 private:
  static constexpr size_t kBackgroundFrames = 250;
  static constexpr double kQuietRoom = -60;

  // In dB of full scale. A quiet room is assumed at first, so that a stream may begin in mid-speech.
  std::deque<double> levels_ = {kQuietRoom};
  int turn_ms_ = 0, run_ms_ = 0;  // the run is of sound outside a turn, and of quiet inside one
};

}  // namespace ds::serve
