#include "engine/decode/sparse_frames.h"

#include <algorithm>
#include <numeric>

namespace ds {
namespace {

constexpr float kRuledOut = -30;

}  // namespace

void SparseFrames::feed(std::span<const float> log_probs) {
  const int32_t kept = std::min(kKept, classes_);
  std::vector<int32_t> ids(classes_);
  std::vector<float> values(classes_);
  for (; !log_probs.empty(); log_probs = log_probs.subspan(classes_)) {
    for (int32_t id = 0; id < classes_; ++id) values[id] = std::max(kRuledOut, log_probs[id]);  // also for NaN
    // A second space in a row is a blank. As a space, it would vouch for a word between the two that nobody said.
    if (space_ >= 0 && (heard_.empty() || heard_.back() == space_) && values[space_] > values[blank_])
      std::swap(values[space_], values[blank_]);
    std::iota(ids.begin(), ids.end(), 0);
    std::partial_sort(ids.begin(), ids.begin() + kept, ids.end(),
                      [&](int32_t a, int32_t b) { return values[a] > values[b]; });
    Frame frame{.heard_before = static_cast<int32_t>(heard_.size())};
    for (int32_t k = 0; k < kept; ++k) {
      frame.ids[k] = ids[k];
      frame.log_probs[k] = values[ids[k]];
    }
    for (int32_t k = kept; k < classes_; ++k) frame.others += values[ids[k]] / static_cast<float>(classes_ - kept);

    if (ids[0] != blank_ && (size() == 0 || best(size() - 1) != ids[0])) heard_.push_back(ids[0]);
    frames_.push_back(frame);
  }
}

void SparseFrames::end_piece() {
  std::vector<float> seam(classes_, kRuledOut);
  seam[space_ >= 0 ? space_ : blank_] = 0;
  feed(seam);
}

void SparseFrames::read(int64_t frame, std::span<float> log_probs) const {
  const Frame& kept = frames_[frame];
  std::fill(log_probs.begin(), log_probs.end(), kept.others);
  for (int32_t k = 0; k < std::min(kKept, classes_); ++k) log_probs[kept.ids[k]] = kept.log_probs[k];
  if (space_ >= 0) log_probs[blank_] = std::max(log_probs[blank_], log_probs[space_]);
}

}  // namespace ds
