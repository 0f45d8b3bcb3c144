#include "data/features/framing.h"

#include <algorithm>

namespace ds::data {

int64_t Framing::frames(int64_t samples) const {
  return samples == 0 || samples < reach_ ? 0 : 1 + (samples - reach_) / stride_;
}

// The first frame also waits for the sample that its mirror shows furthest out.
int64_t Framing::settled_frames(int64_t samples) const {
  if (samples < std::max(future_samples(), 1 - offset_)) return 0;
  return std::min(frames(samples), 1 + (samples - future_samples()) / stride_);
}

// A frame's length is added at each end, for what the mirrors show.
IndexRange Framing::samples_of(IndexRange frames, int64_t total) const {
  return {std::clamp<int64_t>(frames.begin * stride_ + offset_ - length_, 0, total),
          std::clamp<int64_t>((frames.end - 1) * stride_ + offset_ + 2 * length_, 0, total)};
}

// Mirrors again and again if the recording is shorter than the margin.
float Framing::sample_at(const Excerpt& excerpt, int64_t index) const {
  if (edge_ == Edge::mirror_then_zero) {
    index = std::abs(index);
  } else if (edge_ != Edge::zero && (index < 0 || index >= excerpt.total)) {
    const int repeat = edge_ == Edge::mirror_between_samples ? 1 : 0;
    const int64_t period = std::max<int64_t>(2 * (excerpt.total - 1 + repeat), 1);
    const int64_t folded = (index % period + period) % period;
    index = folded < excerpt.total ? folded : period - repeat - folded;
  }
  index -= excerpt.first;
  return index >= 0 && index < std::ssize(excerpt.samples) ? excerpt.samples[index] : 0;
}

const float* Framing::samples_under(const Excerpt& excerpt, IndexRange frames, std::vector<float>& scratch) const {
  const int64_t begin = frames.begin * stride_ + offset_, end = (frames.end - 1) * stride_ + offset_ + length_;
  const int64_t held_begin = std::clamp(excerpt.first, begin, end);
  const int64_t held_end = std::clamp(excerpt.first + std::ssize(excerpt.samples), begin, end);
  if (held_begin == begin && held_end == end) return &excerpt.samples[begin - excerpt.first];
  // No frame of the recording reaches further past its end.
  const int64_t mirrored_end = std::min(end, std::max(held_end, excerpt.total + length_ + stride_));
  scratch.assign(end - begin, 0);
  for (int64_t n = begin; n < held_begin; ++n) scratch[n - begin] = sample_at(excerpt, n);
  for (int64_t n = held_begin; n < held_end; ++n) scratch[n - begin] = excerpt.samples[n - excerpt.first];
  for (int64_t n = held_end; n < mirrored_end; ++n) scratch[n - begin] = sample_at(excerpt, n);
  return scratch.data();
}

}  // namespace ds::data
