#include "tools/serve/turn_detector.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/audio/level.h"

namespace ds::serve {

auto TurnDetector::next(std::span<const float> frame, const TurnRules& rules) -> Change {
  constexpr double kQuietestBackground = -75, kFullMargin = 24;
  // A model that cannot stream says nothing before a turn ends, so a long one ends at a breath, and at last anywhere.
  constexpr int kLongTurnMs = 15'000, kBreathMs = 140, kLongestTurnMs = 30'000;
  const auto count = static_cast<double>(frame.size());
  const double mean = std::accumulate(frame.begin(), frame.end(), 0.0) / count;
  const double level = 10 * std::log10(std::max(data::energy(frame) / count - mean * mean, 1e-12));
  // The zeros of a muted microphone tell nothing of the room.
  levels_.push_back(level < -100 ? kQuietRoom : std::max(level, kQuietestBackground));
  if (levels_.size() > kBackgroundFrames) levels_.pop_front();
  const bool is_sound = level > std::ranges::min(levels_) + kFullMargin * rules.threshold;

  run_ms_ = is_sound != is_speaking() ? run_ms_ + kFrameMs : 0;
  if (!is_speaking()) {
    if (run_ms_ < kOnsetMs) return Change::none;
    turn_ms_ = std::exchange(run_ms_, 0);
    return Change::started;
  }
  turn_ms_ += kFrameMs;
  const int pause_ms =
      turn_ms_ < kLongTurnMs ? rules.silence_duration_ms : std::min(rules.silence_duration_ms, kBreathMs);
  if (run_ms_ < pause_ms && turn_ms_ < kLongestTurnMs) return Change::none;
  end_turn();
  return Change::stopped;
}

}  // namespace ds::serve
