#include "data/audio/live_samples.h"

namespace ds::data {

LiveSamples::LiveSamples(int from_rate, int to_rate) : from_rate_(from_rate), to_rate_(to_rate) {
  if (from_rate != to_rate) resampler_.emplace(from_rate, to_rate);
}

void LiveSamples::push(std::span<const float> samples, bool last) {
  received_ += std::ssize(samples);
  if (!resampler_) {
    held_.insert(held_.end(), samples.begin(), samples.end());
    return;
  }
  resampler_->push(samples, held_);
  if (!last) return;
  resampler_->flush(held_);
  held_.resize(resampled_length(received_, from_rate_, to_rate_) - first_);
}

void LiveSamples::forget_before(int64_t sample) {
  held_.erase(held_.begin(), held_.begin() + (sample - first_));
  first_ = sample;
}

}  // namespace ds::data
