// The steps that widen each frame of a [frames, width] matrix with what its neighbours hold.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds::data {

// Frames on each side that a frame's deltas depend on.
constexpr int kDeltaReach = 4;

// [frames, 3 width]: each frame, then its first and second differences as Kaldi's add-deltas takes them.
std::vector<float> with_deltas(std::span<const float> features, int width);

// [frames, left_width + right_width]. `right` may have more rows than `left`.
std::vector<float> side_by_side(std::span<const float> left, int left_width, std::span<const float> right,
                                int right_width);

struct Splice {
  int context = 0;
  int step = 1;
  int64_t first = 0, count = 0;
};

// [count, (2 context + 1) width]. Row i holds the frames around first + i * step, with zeros for those that there are
// not.
std::vector<float> splice(std::span<const float> features, int width, const Splice& rows);

}  // namespace ds::data
