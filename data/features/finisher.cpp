#include "data/features/finisher.h"

#include <algorithm>

#include "data/features/neighbours.h"

namespace ds::data {

Finisher::Finisher(const FeatureOptions& options, int raw_width, const Replay& replay)
    : width_(raw_width),
      context_(options.context_size),
      step_(options.subsampling),
      deltas_(options.deltas),
      margin_(context_ + (deltas_ ? kDeltaReach : 0)),
      scale_(options.front_end->scale(options, raw_width, replay)) {}

// The margin takes up what deltas and splicing get wrong at a cut that is not an end of the recording.
std::vector<float> Finisher::push(std::vector<float> raw, bool last) {
  scale_(raw);
  held_.insert(held_.end(), raw.begin(), raw.end());
  const int64_t total = first_ + std::ssize(held_) / width_, settled = last ? total : total - margin_;
  if (settled <= next_) return {};

  const Splice rows{
      .context = context_, .step = step_, .first = next_ - first_, .count = (settled - next_ + step_ - 1) / step_};
  std::vector<float> finished =
      deltas_ ? splice(with_deltas(held_, width_), 3 * width_, rows) : splice(held_, width_, rows);
  next_ += rows.count * step_;
  const int64_t kept = std::clamp(next_ - margin_, first_, total);
  held_.erase(held_.begin(), held_.begin() + (kept - first_) * width_);
  first_ = kept;
  return finished;
}

}  // namespace ds::data
