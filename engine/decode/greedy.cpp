#include "engine/decode/greedy.h"

#include <algorithm>

namespace ds {

GreedyPath decode_greedy(std::span<const float> scores, int32_t classes, int32_t blank) {
  GreedyPath path;
  int32_t previous = blank;
  for (int32_t frame = 0; !scores.empty(); ++frame, scores = scores.subspan(classes)) {
    const auto best = static_cast<int32_t>(std::max_element(scores.begin(), scores.begin() + classes) - scores.begin());
    if (best == blank) {
      ++path.blank_frames;
    } else if (best != previous) {
      path.labels.push_back(best);
      path.first_frames.push_back(frame);
    }
    previous = best;
  }
  return path;
}

}  // namespace ds
