#include "engine/runner/shared_batch.h"

#include <numeric>

#include "engine/runner/deal.h"

namespace ds {

SharedBatch share_batch(const Communicator& ranks, const data::Batch& batch) {
  SharedBatch shared{.whole = {.indices = batch.indices,
                               .frames = batch.frames,
                               .targets = batch.targets,
                               .target_lengths = batch.target_lengths,
                               .audio_seconds = batch.audio_seconds},
                     .owners = deal(std::vector<int64_t>(batch.frames.begin(), batch.frames.end()), ranks.size())};
  const int64_t frames = std::accumulate(batch.frames.begin(), batch.frames.end(), int64_t{0});
  const int64_t width = frames > 0 ? std::ssize(batch.features) / frames : 0;
  data::Batch& mine = shared.mine;
  auto features = batch.features.begin();
  auto targets = batch.targets.begin();
  for (size_t i = 0; i < batch.indices.size(); ++i) {
    const int labels = batch.target_lengths.empty() ? 0 : batch.target_lengths[i];
    if (shared.owners[i] == ranks.rank()) {
      mine.indices.push_back(batch.indices[i]);
      mine.frames.push_back(batch.frames[i]);
      mine.features.insert(mine.features.end(), features, features + batch.frames[i] * width);
      mine.targets.insert(mine.targets.end(), targets, targets + labels);
      if (!batch.target_lengths.empty()) mine.target_lengths.push_back(labels);
    }
    features += batch.frames[i] * width;
    targets += labels;
  }
  return shared;
}

}  // namespace ds
