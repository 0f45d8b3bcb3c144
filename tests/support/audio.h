// Synthetic clips, and WAV files written without the library that reads them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ds::test {

std::vector<float> tone(double hertz, int64_t samples, int sample_rate = 16000, double amplitude = 0.5);
// Uniform noise on the grid of 16-bit samples, so that every lossless encoding holds it exactly.
std::vector<float> hiss(int64_t samples, uint64_t seed);

struct WavFormat {
  int sample_rate = 16000;
  int channels = 1;
  int bits = 16;
  int tag = 1;  // 1 is PCM and 3 is float
  bool extensible = false;
  bool list_chunk = false;  // a tag chunk before the data
};

// `samples` are interleaved.
std::string wav_bytes(std::span<const float> samples, const WavFormat& format = {});

}  // namespace ds::test
