#include "data/audio/resample.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace ds::data {

int64_t resampled_length(int64_t samples, double from_rate, double to_rate) {
  if (samples == 0) return 0;
  return std::max<int64_t>(std::llround(static_cast<double>(samples) * to_rate / from_rate), 1);
}

std::vector<float> resample(std::span<const float> samples, double from_rate, double to_rate) {
  if (from_rate == to_rate || samples.empty()) return {samples.begin(), samples.end()};
  std::vector<float> result(resampled_length(std::ssize(samples), from_rate, to_rate));
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  const soxr_error_t error = soxr_oneshot(from_rate, to_rate, 1, samples.data(), samples.size(), nullptr, result.data(),
                                          result.size(), nullptr, nullptr, &quality, &one_thread);
  if (error != nullptr) fail("cannot resample from {} Hz to {} Hz: {}", from_rate, to_rate, error);
  return result;
}

}  // namespace ds::data
