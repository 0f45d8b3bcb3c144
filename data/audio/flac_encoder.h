#pragma once

#include <span>
#include <string>

namespace ds::data {

// A mono FLAC file of samples within full scale: in 16 bits if that loses nothing, and else in 24.
std::string encode_flac(std::span<const float> samples, int sample_rate);

}  // namespace ds::data
