// What counts as audio, in a file or live.
#pragma once

namespace ds::data {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768000;
// Above 32-bit integers stored as floats, and far below what would overflow a power spectrum.
constexpr float kMaxAmplitude = 1e10F;

}  // namespace ds::data
