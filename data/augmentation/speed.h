// Changes of speed. A speed above 1 shortens; each result has length_at_speed() samples or frames.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds::data {

int64_t length_at_speed(int64_t length, double speed);

// Keeps the pitch, by waveform-similarity overlap-add (WSOLA).
std::vector<float> change_tempo(std::span<const float> samples, int sample_rate, double speed);

// Plays the clip faster or slower, pitch and all.
std::vector<float> change_playback_rate(std::span<const float> samples, double speed);

// Interpolates linearly between the rows of [frames, width], keeping the first and the last.
std::vector<float> stretch_frames(std::span<const float> features, int width, double speed);

}  // namespace ds::data
