#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds {

struct GreedyPath {
  std::vector<int32_t> labels;
  std::vector<int32_t> first_frames;  // where each label's run starts
  int32_t blank_frames = 0;
};

// Takes each frame's best class from `scores` [frames, classes], then merges runs and drops blanks.
GreedyPath decode_greedy(std::span<const float> scores, int32_t classes, int32_t blank);

}  // namespace ds
