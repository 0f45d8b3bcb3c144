// Where each frame of a recording lies, and what it sees beyond the ends.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds::data {

struct IndexRange {
  int64_t begin = 0, end = 0;
};

// The samples from `first` on, of a recording that has `total`.
struct Excerpt {
  std::span<const float> samples;
  int64_t first = 0, total = 0;
};

// In samples.
struct FrameSizes {
  int length = 1, stride = 1;
};

enum class Edge { zero, mirror_on_sample, mirror_between_samples, mirror_then_zero };

struct FramePlacement {
  int offset = 0;  // where frame 0 starts
  int reach = 0;   // frame t exists if there are t * stride + reach samples
  Edge edge = Edge::zero;
};

class Framing {
 public:
  Framing(FrameSizes sizes, FramePlacement placement)
      : length_(sizes.length),
        stride_(sizes.stride),
        offset_(placement.offset),
        reach_(placement.reach),
        edge_(placement.edge) {}

  int length() const { return length_; }
  int stride() const { return stride_; }
  int64_t frames(int64_t samples) const;
  // Those of them that stay as they are when more samples follow.
  int64_t settled_frames(int64_t samples) const;
  // Frame t ends this many samples after sample t * stride.
  int future_samples() const { return offset_ + length_; }
  // The excerpt that these frames need.
  IndexRange samples_of(IndexRange frames, int64_t total) const;

  // The samples from the first frame's start to the last one's end, in the excerpt or else in `scratch`. Those of a
  // frame that the excerpt does not cover are finite and mean nothing.
  const float* samples_under(const Excerpt& excerpt, IndexRange frames, std::vector<float>& scratch) const;

 private:
  float sample_at(const Excerpt& excerpt, int64_t index) const;

  int length_, stride_, offset_, reach_;
  Edge edge_;
};

}  // namespace ds::data
