// When each token was said, from where some heads of the decoder look while it reads the text again.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/network.h"

namespace ds::whisper {

struct TextToTime {
  int32_t window;  // a sequence of the sources
  int32_t frames;  // those of it that are no padding
  std::vector<int32_t> prefix, text;
};

// For each text, the output frame at which each of its tokens starts, and then the one at which the end token does.
// Their windows rise.
std::vector<std::vector<int32_t>> token_starts(Context& ctx, const Parts& parts, const Sources& sources,
                                               std::span<const TextToTime> texts);

// Dynamic time warping. Of the path through [rows, frames] with the highest sum, the first frame in each row.
std::vector<int32_t> warp(std::span<const float> scores, int32_t frames);
// Adds the median of the seven values around each. The ends are reflected.
void add_medians(std::span<const float> values, std::span<float> sums);

}  // namespace ds::whisper
