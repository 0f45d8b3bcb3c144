#pragma once

#include <span>
#include <vector>

namespace ds::data {

// For each `frame_samples` of one speaker's utterance: whether it is part of a sound that stands out from the
// background for at least three frames. Nothing does in digital silence.
std::vector<bool> find_speech(std::span<const float> samples, int frame_samples);

}  // namespace ds::data
