// A language that a tiny model learns in seconds: each letter is a tone, and a space is the lowest one.
#pragma once

#include <string>
#include <vector>

#include "tests/support/audio.h"
#include "tests/support/files.h"

namespace ds::test {

constexpr int kToneRate = 8000;

// Of a text over "abcde ".
std::vector<float> tones_for(std::string_view text, int sample_rate = kToneRate);

// Writes `count` clips of one to three words, and returns their `audio,text` rows with no header.
std::string write_tone_clips(const TempDir& dir, const std::string& prefix, int count);

}  // namespace ds::test
