#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds::data {

// The length of resample()'s result: the nearest to the same duration, and at least 1 unless `samples` is 0.
int64_t resampled_length(int64_t samples, double from_rate, double to_rate);

// Band-limited, linear-phase resampling with no delay.
std::vector<float> resample(std::span<const float> samples, double from_rate, double to_rate);

}  // namespace ds::data
