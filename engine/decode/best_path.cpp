#include "engine/decode/best_path.h"

#include <utility>

#include "engine/decode/align.h"

namespace ds {

void BestPath::feed(const BestClasses& frames) {
  for (size_t t = 0; t < frames.ids.size(); ++t, ++frames_) {
    const int32_t id = frames.ids[t] < 0 ? symbols_.blank : frames.ids[t];
    path_.score += frames.log_probs[t];
    if (std::exchange(last_class_, id) != id && id != symbols_.blank) path_.tokens.push_back({.id = id});
    if (!symbols_.is_special(id)) add_frame(path_.tokens.back(), frames_, frames.log_probs[t]);
  }
}

std::vector<Token> BestPath::settle() {
  if (path_.tokens.empty()) return {};
  std::vector<Token> settled = std::exchange(path_.tokens, {path_.tokens.back()});
  settled.pop_back();
  return settled;
}

}  // namespace ds
