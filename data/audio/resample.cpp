#include "data/audio/resample.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace ds::data {
namespace {

// For results that the filter held back from an earlier block.
constexpr size_t kSpareRoom = 1024;

}  // namespace

int64_t resampled_length(int64_t samples, double from_rate, double to_rate) {
  if (samples == 0) return 0;
  return std::max<int64_t>(std::llround(static_cast<double>(samples) * to_rate / from_rate), 1);
}

std::vector<float> resample(std::span<const float> samples, double from_rate, double to_rate) {
  if (from_rate == to_rate || samples.empty()) return {samples.begin(), samples.end()};
  const int64_t length = resampled_length(std::ssize(samples), from_rate, to_rate);
  std::vector<float> result;
  result.reserve(length + 2 * kSpareRoom);
  Resampler resampler(from_rate, to_rate);
  resampler.push(samples, result);
  resampler.flush(result);
  result.resize(length);
  return result;
}

Resampler::Resampler(double from_rate, double to_rate)
    : from_rate_(from_rate), to_rate_(to_rate), state_(nullptr, soxr_delete) {
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  soxr_error_t error = nullptr;
  state_.reset(soxr_create(from_rate, to_rate, 1, &error, nullptr, &quality, &one_thread));
  check(error);
}

void Resampler::push(std::span<const float> samples, std::vector<float>& out) {
  if (!samples.empty()) process(samples.data(), samples.size(), out);
}

void Resampler::flush(std::vector<float>& out) {
  while (process(nullptr, 0, out) > 0) {
  }
}

size_t Resampler::process(const float* samples, size_t count, std::vector<float>& out) {
  const size_t before = out.size();
  const size_t room = static_cast<size_t>(static_cast<double>(count) * to_rate_ / from_rate_) + kSpareRoom;
  out.resize(before + room);
  size_t made = 0;
  check(soxr_process(state_.get(), samples, count, nullptr, &out[before], room, &made));
  out.resize(before + made);
  return made;
}

void Resampler::check(const char* error) const {
  if (error != nullptr) fail("cannot resample from {} Hz to {} Hz: {}", from_rate_, to_rate_, error);
}

}  // namespace ds::data
